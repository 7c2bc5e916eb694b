# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The order in which hosts are changed. A wave is a batch of sites, and a turn is its hosts that go together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..module_utils._core.errors import Refusal, quoted
from ..module_utils._core.steps import DEGRADED_PEER
from ..module_utils._core.wording import some

# What has become of a host in this run.
ABSENT = "absent"  # Not in the play, or in a later batch of it.
RIGHT = "already right"
PENDING = "pending"
DONE = "done"
STAGED = "staged"
REBOOT_PENDING = "reboot pending"
ERRORS_REMAIN = "errors remain"  # No step of this run mends them.
HELD = "held"
UNPLANNED = "unplanned"  # Refused or unreachable before any step.
FAILED = "failed"  # In a step, a hook, the read after them or the soak.

DEFAULT_SIZES = ("1", "10%", "100%")
_SIZE = re.compile("[1-9][0-9]{0,8}|(?:100|[1-9][0-9]?)%")


@dataclass(frozen=True)
class Member:
    name: str
    site: str | None = None
    state: str = PENDING
    disruptive: bool = False
    unhealthy: bool = False
    duplex: bool = False
    active: bool | None = None
    allow: Collection[str] = ()
    layout: Mapping[str, str] | None = None
    max_failed_sites: int | None = None
    wave_sizes: Sequence[str] = ()  # Empty if unset.
    soak_seconds: int = 0
    hook_seconds: int = 0
    may_be_sliced: bool = False  # Whether the inventory may lack some hosts, as that of an AWX job slice does.

    @property
    def failed(self) -> bool:
        return self.state in (UNPLANNED, FAILED)

    @property
    def site_key(self) -> tuple[bool, str]:
        """A host with no site is one of its own, even if another site has its name."""
        return bool(self.site), self.site or self.name

    @property
    def needs_peer(self) -> bool:
        return self.disruptive and DEGRADED_PEER not in self.allow


Site = Sequence[Member]  # Its hosts that have steps, in the order that they go.


def _by_site(members: Iterable[Member]) -> dict[str | None, list[Member]]:
    sites = defaultdict(list)
    for member in members:
        sites[member.site].append(member)
    return dict(sites)


def waves(members: Sequence[Member]) -> dict[str, int]:
    """The wave of each host that has steps, from 1. Both hosts of a pair have the same."""
    return {each.name: wave for wave, sites in enumerate(batches(members), 1) for site in sites for each in site}


def batches(members: Sequence[Member]) -> list[list[Site]]:
    """The sites of each wave. They keep the order of `members` unless there is a reason not to."""
    hosts = defaultdict(list)
    for member in (each for each in members if each.state == PENDING):
        hosts[member.site_key].append(member)
    doubtful = {each.site for each in members if each.failed or (each.unhealthy and each.state != PENDING)}
    doubtful = (doubtful | set(misspelt_sites(members))) - {None}

    def rank(site: Site) -> tuple[bool, tuple[bool, int]]:
        """A site that will be held is no canary. Two hosts with no site may be a pair, so they are ordered like one."""
        first = site[0]
        will_be_held = first.site in doubtful and any(each.needs_peer for each in site)
        return will_be_held, _urgency(first if first.disruptive and not first.site else Member(first.name))

    sites = sorted((sorted(site, key=_urgency) for site in hosts.values()), key=rank)
    declared = {tuple(each.wave_sizes or DEFAULT_SIZES) for site in sites for each in site}
    found: dict[int, list[Site]] = defaultdict(list)
    for site, wave in zip(sites, wave_numbers(len(sites), declared)):
        found[wave].append(site)
    return list(found.values())


def _urgency(member: Member) -> tuple[bool, int]:
    """An unhealthy host goes first, since its peer could not go while it is down. Then a standby controller."""
    return not member.unhealthy, {False: 0, None: 1, True: 2}[member.active]


def turns(sites: Sequence[Site]) -> list[list[Member]]:
    """One wave's hosts that go together: the first of each site, then the second."""
    places = {each.name: place for place, each in enumerate(one_at_a_time(sites))}
    found = defaultdict(list)
    for site in sites:
        for place, member in enumerate(site):
            found[places.get(member.name, place)].append(member)
    return [found[place] for place in sorted(found)]


def one_at_a_time(sites: Sequence[Site]) -> list[Member]:
    """Two hosts with no site may be an undeclared pair. Whoever gives sizes has said that they are not."""
    loose = [site[0] for site in sites if not site[0].site and site[0].disruptive]
    return [] if all(each.wave_sizes for each in loose) else loose


def read_sizes(value: object, name: str) -> tuple[str, ...]:
    parts = value if isinstance(value, (list, tuple)) else [value]
    sizes = tuple(word for part in parts for word in re.sub(" +%", "%", str(part)).replace(",", " ").split())
    for size in sizes or [value]:
        if not _SIZE.fullmatch(str(size)):
            raise Refusal(
                f"{name} has {quoted(size)}, which is not the size of a wave. "
                'Give counts from 1, and shares from 1% to 100%, like [1, "10%", "100%"].'
            )
    return sizes


def wave_numbers(count: int, declared: Collection[Sequence[str]]) -> list[int]:
    """The wave of each of `count` sites. Where they declare different sizes, each wave has the smallest."""
    numbers: list[int] = []
    wave = 0
    while len(numbers) < count:
        size = min(_sites(sizes[min(wave, len(sizes) - 1)], count) for sizes in declared)
        wave += 1
        numbers += [wave] * min(size, count - len(numbers))
    return numbers


def _sites(size: str, count: int) -> int:
    return max(count * int(size[:-1]) // 100, 1) if size.endswith("%") else int(size)


def peers(members: Sequence[Member]) -> dict[str, list[Member]]:
    sites = _by_site(members)
    return {
        member.name: [other for other in sites[member.site] if other is not member] if member.site else []
        for member in members
    }


def misspelt_sites(members: Iterable[Member]) -> dict[str, str]:
    """By site, why its hosts may not be disrupted: another site has nearly its name, so the two may be one pair."""
    spellings = defaultdict(list)
    for site in filter(None, _by_site(members)):
        words = re.findall(r"[^\W\d_]+|\d+", site.casefold())
        spellings[tuple(word.lstrip("0") for word in words)].append(site)
    return {
        site: f"the sites {' and '.join(map(quoted, alike))} are spelt nearly alike, so their hosts may be one pair. "
        "Give a pair one spelling of coresplit_site, and other sites names that differ more."
        for alike in spellings.values()
        if len(alike) > 1
        for site in alike
    }


def lone_site_warnings(members: Iterable[Member]) -> list[str]:
    sites = _by_site(members).items()
    lone = [site for site, (first, *rest) in sites if site and not rest and first.disruptive and not first.duplex]
    advice = "If it has a peer, give that the same coresplit_site. If not, leave the variable unset."
    return (
        [f"Only one host of the inventory has the site {some(lone)}, so no peer is checked. {advice}"] if lone else []
    )


def layout_warning(one: Member, other: Member) -> str | None:
    if not one.layout or not other.layout or one.layout == other.layout:
        return None
    differences = "; ".join(
        f"{name} is {cpus or 'none'} on {one.name} and {other.layout[name] or 'none'} on {other.name}"
        for name, cpus in one.layout.items()
        if cpus != other.layout[name]
    )
    return f"The layouts of site {one.site} differ, so pods get other CPUs after a failover: {differences}."


def layout_warnings(members: Iterable[Member]) -> list[str]:
    sites = _by_site(member for member in members if member.site and member.layout).values()
    return [warning for first, *rest in sites for other in rest if (warning := layout_warning(first, other))]


def outcomes(members: Iterable[Member]) -> dict[str, list[str]]:
    """Hosts by what became of them."""
    found: dict[str, list[str]] = {DONE: [], HELD: [], FAILED: []}
    for member in members:
        if member.state != ABSENT:
            found.setdefault(FAILED if member.failed else member.state, []).append(member.name)
    return found

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The order in which hosts are disrupted, and what holds one back."""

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
FAILED = "failed"  # In a step, a hook or the read after them.

AT_ONCE = 0  # The wave of the hosts that need no disruption.
ONE_AT_A_TIME = ("1",)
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
    wave_sizes: Sequence[str] = ONE_AT_A_TIME

    @property
    def failed(self) -> bool:
        return self.state in (UNPLANNED, FAILED)


@dataclass(frozen=True)
class PeerCheck:
    name: str
    problem: str | None = None  # Follows "its peer NAME".
    busy: bool = False
    layout: Mapping[str, str] | None = None


def _by_site(members: Iterable[Member]) -> dict[str | None, list[Member]]:
    sites = defaultdict(list)
    for member in members:
        sites[member.site].append(member)
    return dict(sites)


def waves(members: Sequence[Member]) -> dict[str, int]:
    """Each disruptive host's wave, from 1. A site gives one host to each; those with no site go by their sizes."""
    # An unhealthy host goes first: its peer could not go while it is down. The sort keeps inventory order otherwise.
    order = {False: 0, None: 1, True: 2}
    found: dict[str, int] = {}
    for site, queue in _by_site(each for each in members if each.disruptive and each.state == PENDING).items():
        sizes = {ONE_AT_A_TIME} if site else {tuple(member.wave_sizes) for member in queue}
        names = (each.name for each in sorted(queue, key=lambda each: (not each.unhealthy, order[each.active])))
        found.update(zip(names, wave_numbers(len(queue), sizes)))
    return found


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
    """The wave of each of `count` hosts. Where they declare different sizes, each wave has the smallest."""
    numbers: list[int] = []
    wave = 0
    while len(numbers) < count:
        size = min(_hosts(sizes[min(wave, len(sizes) - 1)], count) for sizes in declared)
        wave += 1
        numbers += [wave] * min(size, count - len(numbers))
    return numbers


def _hosts(size: str, count: int) -> int:
    return max(count * int(size[:-1]) // 100, 1) if size.endswith("%") else int(size)


def includes(turns: Mapping[str, int]) -> dict[str, list[int]]:
    """The waves that each host includes. Ansible runs includes in the order that it first sees them.

    So, in the order of the play, a host names those before its own that no host has named yet.
    """
    unnamed, named = sorted(set(turns.values()), reverse=True), {}
    for name, turn in turns.items():
        earlier = []
        while unnamed and unnamed[-1] <= turn:
            earlier.append(unnamed.pop())
        named[name] = earlier or [turn]
    return named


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


def failed_sites(members: Iterable[Member]) -> list[str]:
    """A host with no site counts as one."""
    return [name for _, name in dict.fromkeys((each.site, each.site or each.name) for each in members if each.failed)]


def hold(member: Member, others: Iterable[Member]) -> str | None:
    """Why what this run has seen of a host's peers keeps it from its turn."""
    for peer in others:
        if peer.state == FAILED:
            return f"its peer {peer.name} failed in this run. Mend that host, then run again."
        if peer.state == UNPLANNED and DEGRADED_PEER not in member.allow:
            return _degraded(f"its peer {peer.name} was unreachable or refused in this run")
    return None


def over_limit(failed: Sequence[str], limit: int | None) -> str | None:
    if limit is None or len(failed) <= limit:
        return None
    return (
        f"more sites have failed than coresplit_max_failed_sites {limit} allows: {some(failed)}. "
        "Mend them, or raise the limit."
    )


def peer_problems(member: Member, checks: Sequence[PeerCheck]) -> list[str]:
    """What `degraded_peer` consents to."""
    if member.duplex and not checks:
        return [f"it is one of a duplex pair, but no other host of the inventory has the site {quoted(member.site)}"]
    return [f"its peer {check.name} {check.problem}" for check in checks if check.problem]


def live_hold(member: Member, checks: Sequence[PeerCheck]) -> str | None:
    """Why what its peers have just said keeps a host from its turn."""
    for check in checks:
        if check.busy:  # No consent covers this: that run may be about to restart the peer's kubelet.
            return f"another run is changing its peer {check.name}. Run again when that has ended."
    problems = peer_problems(member, checks)
    return _degraded("; ".join(problems)) if problems and DEGRADED_PEER not in member.allow else None


def _degraded(cause: str) -> str:
    return f"{cause}. Mend that first, or add {DEGRADED_PEER} to coresplit_allow."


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

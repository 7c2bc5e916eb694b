# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The waves as a queue of task files, which Ansible's linear strategy runs in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from . import _waves
from ._waves import Member, Site

TURN, PLAIN_TURN, SOAK = "turn.yml", "plain-turn.yml", "soak.yml"
CLAIM_SECONDS = 120  # Far longer than the gap between two of a host's tasks.
_SPARE_CANARIES = 3


@dataclass(frozen=True)
class Slot:
    tasks: str  # One of those files.
    wave: int
    hosts: Sequence[str]
    spare: Sequence[str] = ()  # All hosts of a site that goes early, if no other has been changed by then.


def slots(members: Sequence[Member]) -> list[Slot]:
    batches, queue = _waves.batches(members), []
    spares = _spare_canaries(batches)
    for wave, sites in enumerate(batches, 1):
        for site in spares if spares and spares[0] is sites[0] else ():
            queue += [replace(slot, spare=[each.name for each in site]) for slot in _of_wave(wave, [site])]
        queue += _of_wave(wave, sites)
    return queue


def _of_wave(wave: int, sites: Sequence[Site]) -> list[Slot]:
    """A pair's first host soaks before its second goes, so that a late fault leaves the site one good host."""
    turns, queue, soaking = _waves.turns(sites), [], []
    for turn, following in zip(turns, [*turns[1:], None]):
        queue.append(Slot(TURN, wave, [each.name for each in turn]))
        soaking += [each.name for each in turn if each.soak_seconds]
        if soaking and (following is None or any(each.site for each in following)):
            queue.append(Slot(SOAK, wave, list(soaking)))
    return queue


def _spare_canaries(batches: Sequence[Sequence[Site]]) -> Sequence[Site]:
    """A pair can be held at its turn, and then it has proved nothing. Ansible's queue cannot be reordered by then."""
    spares: list[Site] = []
    for site, is_in_larger_wave in ((site, len(sites) > len(batches[0])) for sites in batches for site in sites):
        if spares or is_in_larger_wave:
            spares.append(site)
        if len(spares) == _SPARE_CANARIES or not (site[0].site and site[0].disruptive):
            break
    return spares


def includes(queue: Sequence[Slot], hosts: Iterable[str]) -> dict[str, list[int]]:
    """The slots that each host includes. Ansible runs includes in the order that it first sees them.

    So, in the order of the play, a host also names those before its last that no host has named yet.
    """
    own: dict[str, list[int]] = {}
    for number, slot in enumerate(queue):
        for name in slot.hosts:
            own.setdefault(name, []).append(number)
    named, unnamed = {}, 0
    for name in filter(own.__contains__, hosts):
        named[name] = sorted({*own[name], *range(unnamed, own[name][-1])})
        unnamed = max(unnamed, own[name][-1] + 1)
    return named


def with_plain_turns(queue: Sequence[Slot], named: Mapping[str, Sequence[int]], plain: Collection[str]) -> list[Slot]:
    """Where every host that includes a turn is sure to go in it with only its steps, nothing need be chosen for each.

    `named` is what `includes` gave. `plain` are the hosts with no hooks and no pair to claim.
    """
    sure = set(plain) - {name for slot in queue for name in slot.spare}
    own = [set(slot.hosts) & sure for slot in queue]
    mixed = {number for name, numbers in named.items() for number in numbers if name not in own[number]}
    return [
        replace(slot, tasks=PLAIN_TURN) if slot.tasks == TURN and number not in mixed else slot
        for number, slot in enumerate(queue)
    ]


def rounds(kinds: Mapping[str, Hashable], forks: int) -> int:
    """How many times longer a task takes for a turn than for one host. Hosts of different kinds do not overlap."""
    return sum(ceil(count / forks) for count in Counter(kinds.values()).values())

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The accounts that the platform's use is booked to: one for each unit, slice and platform pod there is now."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._core.cgroups import contains_pods, in_machine_slice, is_within
from ..._core.demand import DAEMON, POD
from .counters import Counters
from .roster import DOCKER, Roster

_SHORT_ID = 12


@dataclass(frozen=True)
class Account:
    path: str  # Its cgroup. Daemons in the root cgroup have a word that stands in for one.
    owner: str
    kind: str = DAEMON
    pids: tuple[int, ...] | None = None  # Where only these processes count, and not the whole cgroup.
    parts: tuple[str, ...] | None = None  # A slice's children. It is charged for what they do not explain.

    @property
    def is_cgroup(self) -> bool:
        return self.path.startswith("/")


def list_accounts(counters: Counters, roster: Roster) -> list[Account]:
    """Each slice comes after its children."""
    return [
        *_below(counters, roster, counters.children("/")),
        *(Account(path, title, POD, roster.mixed.get(path)) for path, title in roster.pods.items()),
        *(Account(f"process {name}", name, pids=pids) for name, pids in roster.unitless.items()),
    ]


def read_memory(counters: Counters, roster: Roster, accounts: Sequence[Account]) -> dict[str, int]:
    """What each holds that the kernel cannot reclaim, by its path."""
    wholes = {each.path: counters.memory(each.path) if each.is_cgroup else None for each in accounts}
    held = {}
    for each in accounts:
        whole = wholes[each.path]
        if each.parts is not None:  # Files in /run and /dev/shm that ended units left behind.
            parts = [wholes.get(path) for path in each.parts]
            held[each.path] = 0 if whole is None or None in parts else max(whole - sum(filter(None, parts)), 0)
        elif each.pids is not None:
            held[each.path] = counters.process_memory(each.pids)
        else:
            held[each.path] = counters.process_memory(counters.processes_in(each.path)) if whole is None else whole
    if roster.own_home in held:
        held[roster.own_home] = max(held[roster.own_home] - counters.process_memory(roster.own_pids), 0)
    return held


def _below(counters: Counters, roster: Roster, paths: list[str]) -> Iterator[Account]:
    for path in paths:
        name, has_pods = posixpath.basename(path), any(is_within(root, path) for root in roster.pod_roots)
        if path in roster.pod_roots or contains_pods(path):
            continue
        if path.endswith(".slice") or path == DOCKER or has_pods:
            children = counters.children(path)
            yield from _below(counters, roster, children)
            if not (has_pods or in_machine_slice(path)):
                # Units that came and went between two readings show only here.
                yield Account(path, name, parts=tuple(children))
        else:
            owner = f"docker/{name[:_SHORT_ID]}" if is_within(path, DOCKER) else name
            yield Account(path, owner, pids=None if roster.counts_whole(path) else roster.mixed.get(path, ()))

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""hugepages: set the counts of huge pages, all or none."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ..._core.changes import PAGES
from ..._core.errors import Failure, Refusal
from ..._core.quantity import GI, KI, MI
from ..._core.steps import read_consents, require_consent
from ..._host.host import Host
from ..._host.pages import kernel
from ..._host.pages.cost import Plan, changes, plan_for_boot
from ..._host.pages.counts import (
    Counts,
    Pools,
    as_option,
    check_room,
    describe,
    differing,
    read_option,
    settled,
    totals,
)
from ..._host.pages.offered import note_before_change
from ..._host.pages.originals import CONCERN, originals
from ..._system.machine import Machine
from ..._system.record import Record
from ..._system.session import Session
from ..._system.sysfs import available_memory

NAME = "hugepages"


def plan(machine: Machine, host: Host, counts: Counts, name: str) -> Plan:
    pools = kernel.read_pools(machine)
    if not differing(counts, pools):
        return Plan((), 0, ())
    _check_unused(machine, counts, pools, name)
    planned = plan_for_boot(machine, host, counts, name)
    if (available := available_memory(machine)) is not None and planned.growth >= available:
        raise Refusal(
            f"{name} {describe(counts)} takes {planned.growth // MI}Mi more, and only {available // MI}Mi is "
            "available, so processes would be killed. Ask for fewer pages, or free some memory."
        )
    return planned


def check_beside_kubelet(host: Host, counts: Counts, pools: Pools, name: str) -> None:
    """For a change that leaves the kubelet alone, so that its reservation stays on the nodes that it is on."""
    settings = host.kubelet.configured if host.kubelet else None
    if host.memory and settings and settings.memory_policy == "Static" and differing(counts, pools):
        check_room(counts, pools, host.memory, settings.reserved_memory, name, settings.memory_by_node)


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    from ..._host.observe import observe

    machine, allow = session.machine, read_consents(params.get("allow"))
    given, host = read_option(params["pages"], "pages"), observe(machine)
    counts = settled(given, host, kernel.read_pools(machine), "pages")
    if session.run is None:
        check_beside_kubelet(host, counts, kernel.read_pools(machine), "pages")
    planned = plan(machine, host, counts, "pages")
    if not session.check_mode:
        require_consent(planned.needs, allow, "coresplit_allow" if session.run else "allow", planned.affected_pods)
    _apply(session, host, counts)
    return {
        "pages": as_option(counts),
        "memory_taken_ki": planned.growth // KI,
        "needs": list(planned.needs),
        "affected_pods": [vars(pod) for pod in planned.affected_pods],
    }


def undo(session: Session, host: Host, record: Record) -> None:
    machine, session.concern = session.machine, CONCERN
    counts, pools = originals(machine, record), kernel.read_pools(machine)
    recorded = {each.target: each.original for each in record.of_concern(CONCERN, PAGES)}
    if session.begin(changes(machine, counts, pools)):
        note_before_change(machine, host, pools)
        counts = {**counts, **write(machine, differing(counts, pools))}
    for place, count in counts.items():
        if (original := recorded.get(path := kernel.path(machine, place))) not in (None, str(count)):
            session.warnings.append(f"{path} stays at {count}, not {original}: pages are in use, or cannot be found.")


def write(machine: Machine, counts: Counts) -> Counts:
    """What was got. The kernel takes any count, and finds what it can."""
    pools = kernel.read_pools(machine)
    # Pages are given back first, and then the largest are taken, while memory is least fragmented.
    for place in sorted(counts, key=lambda place: (counts[place] > pools[place].pages, -place[0])):
        with contextlib.suppress(OSError):  # Some kernels set gigantic pages only at boot.
            machine.set_value(kernel.path(machine, place), str(counts[place]))
    pools = kernel.read_pools(machine)
    return {place: pools[place].pages for place in counts}


def _apply(session: Session, host: Host, counts: Counts) -> None:
    machine, session.concern = session.machine, CONCERN
    pools = kernel.read_pools(machine)
    wanted, begun = differing(counts, pools), changes(machine, counts, pools)
    if not session.begin(begun):
        return
    note_before_change(machine, host, pools)
    got = write(machine, wanted)
    if short := {place: count for place, count in got.items() if count != wanted[place]}:
        back = write(machine, {place: pools[place].pages for place in wanted})
        session.retract(begun)
        session.begin(lost := changes(machine, back, pools))
        ending = (
            f"Nor did it find the old counts again, and has {describe(back)}" if lost else "The old counts are back"
        )
        raise Failure(
            f"The kernel found only {describe(short)}, of {describe({place: wanted[place] for place in short})}, as "
            f"free memory is scarce or fragmented. {ending}. Reserve them at boot instead: {_at_boot(short)}"
        )


def _at_boot(short: Counts) -> str:
    if all(size >= GI for size, _node in short):
        return "converge does that once coresplit_boot_arguments is set, even to []."
    return "put hugepagesz= and hugepages= for them in coresplit_boot_arguments."


def _check_unused(machine: Machine, counts: Counts, pools: Pools, name: str) -> None:
    for (size, node), count in differing(counts, pools).items():
        pool = pools[size, node]
        taken = sum(each.in_use for place, each in pools.items() if place[0] == size) + kernel.promised(machine, size)
        if count < pool.pages and (count < pool.in_use or totals(counts)[size] < taken):
            raise Refusal(
                f"{name} {describe({(size, node): count})} would take away pages that are in use: {pool.in_use} on "
                f"that node, and {taken} on the host. Stop what uses them, or keep that many."
            )

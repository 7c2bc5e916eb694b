# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""hugepages: set the counts of huge pages, all or none."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..._core.changes import PAGES, Change
from ..._core.errors import Failure, Refusal
from ..._core.quantity import GI, KI, MI, format_bytes
from ..._core.steps import POD_DISRUPTION, WILL_NOT_FIT, AffectedPod, read_consents, require_consent, worst_of
from ..._host.host import Host
from ..._host.kubelet.allocatable import allocatable
from ..._host.kubelet.fields import node_limits
from ..._host.kubelet.fit import admission_order, pods_that_will_not_fit, static_pods_shortfall
from ..._host.kubelet.memory_fit import short_of_free_memory
from ..._host.memory_use import read_memory_use
from ..._host.pages import kernel
from ..._host.pages.counts import (
    Counts,
    Pools,
    as_option,
    check_room,
    describe,
    differing,
    memory_with,
    read_option,
    settled,
    totals,
)
from ..._host.pages.offered import note_before_change
from ..._system.machine import Machine
from ..._system.record import Record
from ..._system.session import Session

NAME = CONCERN = "hugepages"


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...]
    growth: int  # Bytes that Allocatable memory loses.
    affected_pods: tuple[AffectedPod, ...]

    @property
    def needs(self) -> tuple[str, ...]:
        return (POD_DISRUPTION,) if self.affected_pods else ()


def plan(machine: Machine, host: Host, counts: Counts, name: str) -> Plan:
    pools = kernel.read_pools(machine)
    if not differing(counts, pools):
        return Plan((), 0, ())
    _check_unused(machine, counts, pools, name)
    planned = plan_for_boot(machine, host, counts, name)
    if (available := kernel.available(machine)) is not None and planned.growth >= available:
        raise Refusal(
            f"{name} {describe(counts)} takes {planned.growth // MI}Mi more, and only {available // MI}Mi is "
            "available, so processes would be killed. Ask for fewer pages, or free some memory."
        )
    return planned


def plan_for_boot(machine: Machine, host: Host, counts: Counts, name: str) -> Plan:
    """What holds even when nothing is running yet."""
    pools = kernel.read_pools(machine)
    if host.memory and differing(counts, pools):
        reserved = host.kubelet.configured.reserved_memory if host.kubelet else 0
        check_room(counts, pools, host.memory, reserved, name)
    growth = sum(place[0] * (count - pools[place].pages) for place, count in differing(counts, pools).items())
    affected = [*_short_of_memory(host, counts, pools, name), *_short_of_pages(machine, host, counts, pools)]
    if growth > 0:
        affected += short_of_free_memory(read_memory_use(machine, host), growth)
    return Plan(changes(machine, counts, pools), growth, tuple(worst_of(affected)))


def check_beside_kubelet(host: Host, counts: Counts, pools: Pools, name: str) -> None:
    """For a change that leaves the kubelet alone, so that its reservation stays on the nodes that it is on."""
    settings = host.kubelet.configured if host.kubelet else None
    if host.memory and settings and settings.memory_policy == "Static" and differing(counts, pools):
        limits = node_limits(settings.values.get("reservedMemory"))
        by_node = {node: amount for node, resource, amount in limits if resource == "memory"}
        check_room(counts, pools, host.memory, settings.reserved_memory, name, by_node)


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


def changes(machine: Machine, counts: Counts, pools: Pools) -> tuple[Change, ...]:
    return tuple(
        Change(PAGES, kernel.path(machine, place), str(pools[place].pages), str(count), label)
        for place, count in sorted(differing(counts, pools).items())
        for label in [f"of {format_bytes(place[0])} on node {place[1]}"]
    )


def note_originals(session: Session, sizes: Collection[int]) -> None:
    """For sizes that a reboot is about to change, so that reset knows their counts."""
    machine, session.concern = session.machine, CONCERN
    pools = (item for item in kernel.read_pools(machine).items() if item[0][0] in sizes)
    session.adopt([Change(PAGES, kernel.path(machine, place), str(pool.pages), None) for place, pool in pools])


def first_counts(record: Record) -> Counts:
    """Of the pools that were changed."""
    return {kernel.place_of(each.target): int(each.original or 0) for each in record.of_concern(CONCERN, PAGES)}


def originals(machine: Machine, record: Record) -> Counts:
    """Every node's count as reset leaves it, for the sizes that were changed. Pages in use stay."""
    pools = kernel.read_pools(machine)
    found = {place: count for place, count in first_counts(record).items() if place in pools}
    counts = {place: pool.pages for place, pool in pools.items() if place[0] in {size for size, _node in found}}
    return {**counts, **{place: max(count, pools[place].in_use) for place, count in found.items()}}


def undo(session: Session, host: Host, record: Record) -> None:
    machine, session.concern = session.machine, CONCERN
    counts, pools = originals(machine, record), kernel.read_pools(machine)
    recorded = {each.target: each.original for each in record.of_concern(CONCERN, PAGES)}
    if session.begin(changes(machine, counts, pools)):
        note_before_change(machine, host, pools)
        counts = {**counts, **kernel.write(machine, differing(counts, pools))}
    for place, count in counts.items():
        if (original := recorded.get(path := kernel.path(machine, place))) not in (None, str(count)):
            session.warnings.append(f"{path} stays at {count}, not {original}: pages are in use, or cannot be found.")


def _apply(session: Session, host: Host, counts: Counts) -> None:
    machine, session.concern = session.machine, CONCERN
    pools = kernel.read_pools(machine)
    wanted, begun = differing(counts, pools), changes(machine, counts, pools)
    if not session.begin(begun):
        return
    note_before_change(machine, host, pools)
    got = kernel.write(machine, wanted)
    if short := {place: count for place, count in got.items() if count != wanted[place]}:
        back = kernel.write(machine, {place: pools[place].pages for place in wanted})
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


def _short_of_memory(host: Host, counts: Counts, pools: Pools, name: str) -> list[AffectedPod]:
    if not (host.kubelet and host.memory):
        return []
    after = memory_with(host.memory, counts, pools)
    if after.hugepages <= host.memory.hugepages:
        return []
    left = allocatable(host.kubelet.configured, host.topology, after)
    if shortfall := static_pods_shortfall(host.pod_specs, left.millicores, left.memory):
        raise Refusal(f"With {name} {describe(counts)}, {shortfall}. Ask for fewer pages.")
    return pods_that_will_not_fit(host.pod_specs, left.millicores, left.memory)


def _short_of_pages(machine: Machine, host: Host, counts: Counts, pools: Pools) -> Iterator[AffectedPod]:
    """A pod is admitted by its request, whether it has touched its pages or not."""
    cgroups = {pod.uid: pod.cgroup for pod in host.pods or ()}
    specs = sorted((spec for spec in host.pod_specs if spec.uid in cgroups), key=admission_order)
    for size, total in totals(counts).items():
        left = total
        if total >= sum(pool.pages for place, pool in pools.items() if place[0] == size):
            continue
        for spec in specs:
            if (asked := kernel.limit(machine, cgroups[spec.uid], size) or 0) > left:
                detail = f"requests {asked} pages of {format_bytes(size)}, with {left} left"
                yield AffectedPod(spec.namespace, spec.name, WILL_NOT_FIT, detail)
            else:
                left -= asked

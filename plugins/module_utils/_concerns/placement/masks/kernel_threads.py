# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's threads run on the platform CPUs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...._core.changes import MASK, Change
from ...._core.cpuset import CpuSet
from ...._core.declaration import LAYOUT_OPTIONS
from ...._core.processes import KTHREADD
from ...._core.steps import Step
from ...._host.host import Host
from ...._host.irqs.chosen import is_chosen, listed
from ...._host.partitions import held_cpus, without_partitions
from ...._system.record import Original
from ...._system.session import Session
from ...concern import Concern, PlanContext
from . import module


class KernelThreads(Concern):
    """Their old masks are recorded, and put back, with all other thread masks."""

    name = "kthreads"
    area = "irqs"
    uses = LAYOUT_OPTIONS

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, host, cpus = context.machine, context.host, context.layout.platform
        args: dict[str, object] = {"kernel_threads": True, "cpus": str(cpus)}
        if host.processes and (changes := tuple(module.plan(machine, host, args))):
            warnings = tuple(_warnings(host, changes, held_cpus(machine), f"{context.prefix}manage"))
            summary = f"Move kernel threads to CPUs {cpus}"
            yield Step("kthreads", module.NAME, summary, args, changes=changes, warnings=warnings)

    def apply(self, session: Session, step: Step) -> None:
        module.run(session, step.args)

    def gives_up(self, host: Host, entry: Original) -> bool:
        threads = (each for each in host.processes or () if each.is_kernel_thread)
        return entry.kind == MASK and any(entry.target.startswith(f"{each.pid}:{each.started}:") for each in threads)


def _warnings(host: Host, changes: Iterable[Change], held: CpuSet, option: str) -> list[str]:
    """A thread with kthreadd's mask has only inherited it."""
    parent = next((process for process in host.processes or () if process.pid == KTHREADD), None)
    masks = ((change.label, CpuSet.parse(change.before or "")) for change in changes)
    placed = [
        (title, cpus)
        for title, cpus in masks
        if is_chosen(host, without_partitions(cpus, held, host.topology.online))
        and (parent is None or title == parent.title or cpus != parent.cpus)
    ]
    if not placed:
        return []
    return [
        f"These kernel threads were placed on CPUs of their own, and go to the platform CPUs: {listed(placed)}. "
        f"To keep them where they are, leave irqs out of {option}."
    ]

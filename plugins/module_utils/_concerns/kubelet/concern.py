# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kubelet reserves what the platform has, and runs the declared policy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from ..._core.changes import PAGES
from ..._core.declaration import LAYOUT_OPTIONS, Applied
from ..._core.errors import SplitError
from ..._core.steps import OWN_MODULE, Step
from ..._host.audit_context import AuditContext
from ..._host.host import Host, is_static
from ..._host.kubelet import kubelet_start, service
from ..._host.kubelet.kubelet_start import note_start
from ..._host.kubelet.locate import read_kubelet
from ..._host.memory_use import read_memory_use
from ..._host.pages import originals
from ..._host.pages.timing import live_counts
from ..._system import record as records
from ..._system import systemd
from ..._system.machine import Machine
from ..._system.program import Unit
from ..._system.record import Record
from ..._system.session import Session
from ..._system.sysfs import read_memory
from ..concern import Concern, PlanContext
from . import module
from .changing import recovery_unit
from .findings import capacity, pool, reservation, settings
from .planning import declared
from .planning.declared import overshoot
from .planning.planned_allocatable import with_allocatable

_BOOT_PATIENCE = 600


class Kubelet(Concern):
    name = area = module.CONCERN
    uses = (*LAYOUT_OPTIONS, "platform_memory", "cpu_manager_policy", "strict_reservation", "labels", "cfs_quota")
    options = declared.OPTIONS
    requires = ("kubelet",)
    findings = (reservation, capacity, settings, pool)
    lasting_units = (recovery_unit.NAME,)
    undo_summary = "Put the kubelet's settings back"
    undo_first = True

    def __init__(self, open_pods: Callable[[Session, Host], None]) -> None:
        """An undo that changes the CPU manager's policy has pods given every CPU, by `open_pods`."""
        self._open_pods = open_pods

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        read_memory_use(machine, host)  # What is read is kept.
        pid = host.kubelet.pid if host.kubelet else None
        if pid is None or not machine.exists(kubelet_start.PATH):
            return {}
        note = replace(kubelet_start.load(machine, pid), values=None)  # A capture has those in its own notes.
        return {kubelet_start.PATH: kubelet_start.as_text(machine, pid, note)}

    def describe(self, machine: Machine, host: Host) -> Mapping[str, object]:
        kubelet = host.kubelet
        return {
            "kubelet": kubelet
            and {
                "version": ".".join(map(str, kubelet.version)) if kubelet.version else None,
                "distribution": kubelet.distribution,
                "owner": kubelet.owner,
                "initialised": kubelet.initialised,
                "running": kubelet.pid is not None,
                "healthy": service.is_healthy(machine, kubelet),
            }
        }

    def earlier_values(self, host: Host, record: Record) -> Mapping[str, object]:
        return declared.earlier_values(host, record)

    def prepare_audit(self, context: AuditContext) -> AuditContext:
        return with_allocatable(context)

    def plan(self, context: PlanContext) -> list[Step]:
        # A live host with no kubelet is a first install. A copy with none may only be incomplete.
        if context.at_boot or not (context.host.kubelet or context.machine.live):
            return []
        args = declared.module_arguments(context.host, context.declaration, context.layout)
        pages = live_counts(context.machine, context.declaration.settings) if context.after("hugepages") else {}
        found = module.plan(context.machine, context.host, args, pages)
        if not found.pending:
            return []
        what = declared.described(args, found.kubelet.settings, found.settings)
        summary = f"Leave the kubelet's settings staged: {what}" if found.staged else f"Restart the kubelet with {what}"
        warnings = (*found.warnings, *overshoot(context.declaration, found.settings))
        return [Step("kubelet", module.NAME, summary, args, found.needs, found.affected_pods, found.changes, warnings)]

    def units(self, machine: Machine, host: Host, applied: Applied) -> list[Unit]:
        return [recovery_unit.unit(machine, host.kubelet_unit)]

    def wait_at_boot(self, machine: Machine) -> str | None:
        settled = service.wait_until_settled(machine, _BOOT_PATIENCE)
        if not settled:
            return "The kubelet has not come up. This service runs again when it starts."
        with suppress(SplitError):  # The audit reports a kubelet that cannot be read.
            if kubelet := read_kubelet(machine, None):
                note_start(machine, kubelet)
        return None

    def plan_undo(self, session: Session, host: Host, record: Record) -> Step | None:
        found = module.plan_undo(session.machine, host, record)
        step = Step("undo-kubelet", OWN_MODULE, self.undo_summary, {}, found.needs, found.affected_pods, found.changes)
        step = replace(step, warnings=found.warnings)
        return step if found.pending else None

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        machine = session.machine
        host = replace(host, memory=read_memory(machine))  # Huge pages have been put back since it was read.
        to_static = module.plan_undo(machine, host, record).settings.cpu_policy == "static"
        try:
            if to_static and not is_static(host):
                self._open_pods(session, host)
            module.undo(session, host, _with_page_entries(records.load(machine), record), allow)
        except SplitError:
            session.unlock()
            systemd.reapply_split(machine)
            raise
        if is_static(host) and not to_static:
            self._open_pods(session, host)  # Containers keep the narrow cpusets that the CPU manager gave them.


def _with_page_entries(now: Record, before: Record) -> Record:
    """Undoing huge pages drops their entries, which say that the kubelet is to count them again."""
    entries = {(each.kind, each.target): each for each in before.of_concern(originals.CONCERN, PAGES)}
    return replace(now, originals={**now.originals, **entries})

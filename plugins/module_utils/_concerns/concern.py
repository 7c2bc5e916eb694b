# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the engine asks of a concern. A concern overrides only what it has something to say about."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from .._core.declaration import Applied, Declaration
from .._core.findings import Check
from .._core.layout import Layout
from .._core.option import Option
from .._core.steps import OWN_MODULE, Step
from .._core.topology import Memory
from .._host.audit_context import AuditContext
from .._host.host import Host
from .._system.machine import Machine
from .._system.program import Unit
from .._system.record import Original, Record
from .._system.session import Session


@dataclass(frozen=True)
class PlanContext:
    machine: Machine
    host: Host
    declaration: Declaration
    layout: Layout
    areas: Collection[str]  # What this run may change: `manage`, or less in a narrow run.
    prefix: str = ""  # How the user spells an option.
    earlier: tuple[Step, ...] = ()  # The steps that will have run by then.
    at_boot: bool = False

    def after(self, stage: str) -> bool:
        return any(step.stage == stage for step in self.earlier)


def not_in_copy(what: str) -> str:
    """For an older capture or a sosreport: a step's warning, and why a finding is unchecked."""
    return f"This copy of the host does not show {what}, so they were not checked. Make a new capture."


def presumed(step: Step, what: str) -> Step:
    """The step for a copy that does not show `what` it would change."""
    return replace(step, warnings=(not_in_copy(what),), is_presumed=True)


class Concern:
    name: str  # Undo entries store it, so it never changes.
    area: str  # The role and tag that run it. A new area is managed once one of its options is set.
    options: Mapping[str, Option] = {}  # Its own. Each is read into plain JSON, which `Declaration.settings` carries.
    consents: Mapping[str, str] = {}  # Those that only its steps need, each with its reason.
    uses: tuple[str, ...] = ()  # The shared options that a narrow run of it takes up.
    requires: tuple[str, ...] = ()  # The parts of the host that must be readable before it plans.
    findings: tuple[ModuleType, ...] = ()  # The files with its checks.
    commands: Mapping[str, Callable[[Machine], None]] = {}  # What its units can have the boot program do.
    unit_areas: tuple[str, ...] = ()  # The areas that need its units, where that is more than its own.
    lasting_units: tuple[str, ...] = ()  # Those that its module installs by itself, so that only reset removes them.

    undo_summary = ""  # Empty where it records nothing.
    undo_first = False  # For an undo that may roll back: the boot service must still be there to mend the host.
    undo_needs_api = False

    @property
    def checks(self) -> list[Check]:
        return [item for module in self.findings for item in vars(module).values() if isinstance(item, Check)]

    def observe(self, machine: Machine) -> object:
        """What it needs beyond the shared parts of a host. It arrives in `host.facts`, under its name."""

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        """Files for a capture, free of secrets. Kernel files that were read are kept without being named here."""
        return {}

    def describe(self, machine: Machine, host: Host) -> Mapping[str, object]:
        """Its keys of the result's `host`."""
        return {}

    def settle(self, settings: Mapping[str, Any], host: Host, prefix: str) -> Mapping[str, object]:
        """Those of its options that depend on the host, as they are to be planned and recorded."""
        return {}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        """What its options amount to where `settings` lack them. Going back to those settings needs it spelt out."""
        return {}

    def earlier_values(self, host: Host, record: Record) -> Mapping[str, object]:
        """For options that keep what the host has when they are unset: what it had before they were first set."""
        return {}

    def planned_memory(self, context: AuditContext, memory: Memory) -> Memory:
        """The host's memory once its steps have run."""
        return memory

    def prepare_audit(self, context: AuditContext) -> AuditContext:
        return context

    def guard(self, context: PlanContext) -> None:
        """Refuse a declaration that would do harm. It is asked whatever the run's areas."""

    def plan(self, context: PlanContext) -> Iterable[Step]:
        return ()

    def surround(self, context: PlanContext, steps: list[Step]) -> list[Step]:
        """Any concern's steps, with those that it needs just before or after them. It is asked whatever the areas."""
        return steps

    def review(self, context: PlanContext, steps: list[Step]) -> tuple[list[Step], list[str]]:
        """The whole plan with what a measurement adds to it, and what could not be checked.

        It is asked once in a run, whatever the areas, and never by an audit, the boot service or the watcher.
        """
        return steps, []

    def apply(self, session: Session, step: Step) -> None:
        """Run a step with no Ansible: at boot, or where it has no module of its own."""
        raise NotImplementedError

    def units(self, machine: Machine, host: Host, applied: Applied) -> Iterable[Unit]:
        """What to install beside the boot service, while its area is kept."""
        return ()

    def wait_at_boot(self, machine: Machine) -> str | None:
        """Wait for whatever overwrites the split as it starts. Returns the reason on timeout."""

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        """Whether its work stays whole with no boot service or watcher. If not, its area is undone when given up."""
        return True

    def gives_up(self, host: Host, entry: Original) -> bool:
        """Whether undoing its area puts this entry of the record back."""
        return False

    def plan_give_up(self, context: PlanContext) -> Iterable[Step]:
        """The steps that undo its area, where putting entries back would not do."""
        return ()

    def plan_undo(self, session: Session, host: Host, record: Record) -> Step | None:
        trial = Session(session.machine, check_mode=True)
        self.undo(trial, host, record, ())
        if session.check_mode:
            session.warnings += trial.warnings
        changes, warnings = tuple(trial.changes), tuple(trial.warnings)
        step = Step(f"undo-{self.name}", OWN_MODULE, self.undo_summary, changes=changes, warnings=warnings)
        return step if trial.changes else None

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        """Put back the record's entries that carry its name."""

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each NIC has its declared number of queues."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from ..._core.changes import QUEUES, Change
from ..._core.declaration import LAYOUT_OPTIONS, Applied
from ..._core.errors import Failure, SplitError
from ..._core.option import Option
from ..._core.steps import LINK_RESET, OWN_MODULE, Step
from ..._host.host import Host
from ..._system.machine import Machine
from ..._system.record import Original, Record, boot_id, load
from ..._system.session import Session
from ..concern import Concern, PlanContext, presumed
from . import declared, ethtool, findings
from .declared import CONCERN, OPTION
from .ethtool import Nics

_OPTIONS = {
    OPTION: Option(
        "dict",
        declared.read_option,
        "A map of NIC to its [number of queues](quiet-cores.md#nic-queues), or to a function for one on each of its "
        "CPUs. A change needs the consent `link_reset`. It is part of `irqs`.",
        since="2.0.0",
    )
}


class NicQueues(Concern):
    name = CONCERN
    area = "irqs"
    options = _OPTIONS
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put the NICs' queues back"

    def observe(self, machine: Machine) -> Nics:
        return Nics(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        nics = Nics(Machine(machine.root or "/"))  # The snapshot stands for all that it reads.
        named = cast("declared.Declared", host.applied.options.get(OPTION, {})) if host.applied else {}
        return {ethtool.SNAPSHOT: nics.snapshot(named)} if nics.is_known else {}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {OPTION: {}}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        given, nics = context.declaration.settings.get(OPTION), context.host.facts[CONCERN]
        if given is None:
            return
        if given and not nics.is_known:
            summary = f"Set the queues of {', '.join(given)}"
            yield presumed(Step(CONCERN, OWN_MODULE, summary, needs=(LINK_RESET,)), "the NICs' queues")
            return
        entries = _entries(context.machine, load(context.machine))
        wanted = declared.wanted(nics, given, context.layout, context.prefix + OPTION, at_boot=context.at_boot)
        changes = declared.changes(nics, {**_originals(nics, entries), **wanted})
        if context.at_boot:
            # The boot service also runs at each start of the kubelet. A count that someone has set since is no reason
            # to reset a link unasked.
            first = {entry.target: entry.original for entry in entries}
            changes = [change for change in changes if first.get(change.target, change.before) == change.before]
        yield from _steps(changes)

    def apply(self, session: Session, step: Step) -> None:
        for change in declared.changes(Nics(session.machine), cast("Mapping[str, str]", step.args["queues"])):
            _set(session, change)

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        return not applied.options.get(OPTION)

    def plan_give_up(self, context: PlanContext) -> Iterator[Step]:
        nics, entries = context.host.facts[CONCERN], _entries(context.machine, load(context.machine))
        yield from _steps(declared.changes(nics, _originals(nics, entries)))

    def plan_undo(self, session: Session, host: Host, record: Record) -> Step | None:
        step = super().plan_undo(session, host, record)
        return step and replace(step, needs=(LINK_RESET,))

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        nics, entries = Nics(session.machine), _entries(session.machine, record)
        for entry in entries:
            if (now := nics.queues(entry.target).setting) not in ("", entry.ours, entry.original):
                session.warnings.append(f'Someone else has since given {entry.target} the queues "{now}". They stay.')
        for change in declared.changes(nics, _originals(nics, entries)):
            try:
                _set(session, change)
            except Failure as error:
                session.warnings.append(f"The queues of {change.target} stay until the next boot: {error}")


def _steps(changes: Sequence[Change]) -> Iterator[Step]:
    if changes:
        queues = {change.target: change.after for change in changes}
        summary = (
            f"Set NIC queues, which resets each link: {', '.join(f'{nic} {each}' for nic, each in queues.items())}"
        )
        yield Step(CONCERN, OWN_MODULE, summary, {"queues": queues}, (LINK_RESET,), changes=tuple(changes))


def _set(session: Session, change: Change) -> None:
    if session.begin([change]):
        try:
            ethtool.set_queues(session.machine, change.target, change.after or "", change.before or "")
        except SplitError:
            if ethtool.read_queues(session.machine, change.target).setting != change.after:
                session.retract([change])
            raise


def _entries(machine: Machine, record: Record) -> list[Original]:
    return [entry for entry in record.of_concern(CONCERN, QUEUES) if entry.boot == boot_id(machine)]


def _originals(nics: Nics, entries: Sequence[Original]) -> dict[str, str]:
    """Only while the count is still ours."""
    return {each.target: each.original or "" for each in entries if nics.queues(each.target).setting == each.ours}

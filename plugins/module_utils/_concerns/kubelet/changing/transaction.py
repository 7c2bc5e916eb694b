# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet change that ends wholly done or wholly undone, whatever becomes of the caller."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...._core.changes import FILE, SETTING, Change
from ...._core.errors import Failure, Refusal, SplitError
from ...._host.host import Host
from ...._host.kubelet.checkpoints import invalid_checkpoints
from ...._host.kubelet.kubelet_start import note_start
from ...._host.kubelet.locate import checkpoint_paths, with_checkpoints
from ...._system import record, systemd
from ...._system.files import write_checked
from ...._system.machine import Machine
from ...._system.session import Session
from ..planning.change import Baseline
from ..planning.plan import CHECKPOINT, KubeletPlan
from ..planning.undo import without_ours
from . import journal, recovery_unit
from .journal import Journal
from .restart import Service, wait_for_node
from .worker import run_detached


def apply(session: Session, host: Host, plan: KubeletPlan, timeout: float) -> None:
    machine = session.machine
    if session.check_mode:
        session.begin([*recovery_unit.missing(machine, plan.kubelet), *plan.changes])
        return
    session.lock()
    base = Baseline(machine, plan.kubelet)
    _check_unchanged(base, plan)
    if not plan.restarts:  # Its files are about to be newer than it is.
        note_start(machine, plan.kubelet)
    installed = recovery_unit.missing(machine, plan.kubelet)
    session.changes += installed
    try:
        recovery_unit.install(machine, plan.kubelet, installed)
        opened = _open(session, host, plan, base)
    except SplitError:
        recovery_unit.take_back(session, installed)
        raise
    outcome = run_detached(machine, _Job(machine, host, plan, opened, timeout).run)
    if outcome is None:
        raise Failure("The process that was changing the kubelet was killed. Run again: that recovers the change.")
    if outcome["undone"]:
        session.changes = [change for change in session.changes if change not in plan.changes]
        recovery_unit.take_back(session, installed)
    session.warnings += outcome["warnings"]
    # A playbook's later steps mend what the restart has reset, and an undo wants no split back.
    alone = session.run is None and session.recording
    if outcome["restarted"] and (alone or outcome["failure"]):
        session.unlock()
        systemd.reapply_split(machine)
    if outcome["failure"]:
        raise Failure(outcome["failure"], rolled_back=outcome["undone"], restarted=outcome["restarted"])


def _check_unchanged(base: Baseline, plan: KubeletPlan) -> None:
    """The plan was made before the lock was taken."""
    stale = [change.target for change in plan.of_kind(FILE) if base.machine.read(change.target) != change.before]
    if stale or plan.recovers != bool(base.interrupted):
        raise Refusal(f"Another run has changed {', '.join(stale) or 'the kubelet'} since this one read it. Run again.")


def _open(session: Session, host: Host, plan: KubeletPlan, base: Baseline) -> Journal:
    """Write the journal and the undo record, so that a full disk shows before anything has changed."""
    machine, old = session.machine, base.interrupted
    if old:  # From here on, its files are as if it had never run. Its kubelet is restarted with ours.
        write_checked(machine, old.old_files(machine))
        old.restore_record(machine)
    written, noted = plan.of_kind(FILE), plan.of_kind(FILE, SETTING)
    keys = [(change.kind, change.target) for change in noted] if session.recording else []
    originals = record.load(machine).originals if keys else {}
    opened = Journal(
        before={change.target: change.before for change in written},
        after={change.target: change.after for change in written},
        checkpoints=old.checkpoints if old else _sound_checkpoints(machine, host, plan),
        noted=[list(key) for key in keys],
        originals=[originals[key] for key in keys if key in originals],
        restarts=plan.restarts,
    )
    journal.save(machine, opened)
    try:
        if keys:
            _keep_others_edits(machine, plan, written)
        session.begin(noted)
    except SplitError:
        if not old:
            journal.close(machine)
        raise
    session.changes += [change for change in plan.changes if change not in noted]
    return opened


def _sound_checkpoints(machine: Machine, host: Host, plan: KubeletPlan) -> dict[str, str | None]:
    """Putting back one that the old settings reject would leave the kubelet down."""
    kubelet = with_checkpoints(machine, plan.kubelet)
    try:
        invalid = {each.path for each in invalid_checkpoints(kubelet.configured, kubelet, host.topology, host.memory)}
    except Refusal:
        invalid = set()
    return {path: None if path in invalid else machine.read(path) for path in checkpoint_paths(kubelet)}


def _keep_others_edits(machine: Machine, plan: KubeletPlan, written: Sequence[Change]) -> None:
    """Fold what others have edited since our last change into the original, so that an undo keeps it."""
    current = record.load(machine)
    originals = dict(current.originals)
    for change in written:
        entry = originals.get((FILE, change.target))
        if entry and entry.ours != change.before:
            originals[FILE, change.target] = replace(entry, original=without_ours(machine, plan.kubelet, entry)[0])
    if originals != current.originals:
        record.save(machine, replace(current, originals=originals))


@dataclass(frozen=True)
class _Job:
    """The part that runs detached."""

    machine: Machine
    host: Host
    plan: KubeletPlan
    opened: Journal
    timeout: float

    def run(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {"failure": "", "undone": False, "restarted": False, "warnings": []}
        service = Service(self.machine, self.plan.kubelet, self.timeout)
        try:
            write_checked(self.machine, self.opened.after)
            outcome["restarted"] = self.plan.restarts
            outcome["warnings"] = self._put_in_force(service)
        except Exception as error:  # Whatever went wrong, the host must not stay half changed.
            cause = str(error) if isinstance(error, SplitError) else repr(error)
            return {**outcome, **self._roll_back(service, cause, outcome["restarted"])}
        journal.close(self.machine)
        return outcome

    def _put_in_force(self, service: Service) -> list[str]:
        cleared = {change.target: None for change in self.plan.of_kind(CHECKPOINT)}
        if not self.plan.restarts:
            write_checked(self.machine, cleared)
            return []
        service.restart((lambda: write_checked(self.machine, cleared)) if cleared else None)
        kubelet = service.wait_until_stable(self.host, self.plan.settings)
        return list(filter(None, [wait_for_node(self.machine, self.host, kubelet, self.timeout)]))

    def _roll_back(self, service: Service, cause: str, restarted: bool) -> dict[str, Any]:
        said = service.journal() if restarted else ""
        quote = f" Its journal says:\n{said}" if said else ""
        failure = f"The kubelet did not come back stable: {cause.rstrip('.')}." if restarted else cause
        try:
            write_checked(self.machine, self.opened.old_files(self.machine))
        except SplitError as error:
            return {"failure": f"{failure} The rollback failed too, and the next run takes it up: {error}{quote}"}
        ending = self._revive(service) if restarted else "Nothing was changed."
        try:
            self.opened.restore_record(self.machine)
            # A kubelet that an interrupted run left stopped still needs its start.
            if restarted or not self.plan.recovers:
                journal.close(self.machine)
        except SplitError as error:
            ending += f" The next run mends the undo record: {error}"
        return {"failure": f"{failure} {ending}{quote}", "undone": True}

    def _revive(self, service: Service) -> str:
        trouble = []

        def put_back() -> None:
            try:
                write_checked(self.machine, self.opened.checkpoints, mode=0o600)
            except Failure as error:  # The kubelet starts without a checkpoint, but not with the new one.
                write_checked(self.machine, dict.fromkeys(self.opened.checkpoints))
                trouble.append(f" Its checkpoints were cleared instead: {error}")

        try:
            service.restart(put_back)
            service.wait_until_stable(self.host, None)
        except SplitError as error:
            return f"Its files were rolled back, but it is not stable on those either: {str(error).rstrip('.')}."
        return "The change was rolled back, and the kubelet is stable on its old settings." + "".join(trouble)

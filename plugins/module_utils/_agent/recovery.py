# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is done at boot before the kubelet starts, so that a node comes back with nobody there to converge it."""

from __future__ import annotations

from .._concerns.kubelet.changing import journal
from .._core.errors import Failure, SplitError
from .._host.kubelet.checkpoints import invalid_checkpoints
from .._host.kubelet.locate import JOURNAL
from .._host.kubelet.process import find_process
from .._host.observe import observe
from .._system import files, lock, record, systemd
from .._system.machine import Machine
from .._system.program import log
from .._system.session import Session


def recover(machine: Machine) -> None:
    if find_process(machine):
        log("The kubelet is running, so its files are left alone.")
        return
    session, faults = Session(machine, holder=lock.BOOT_SERVICE), []
    session.lock()
    try:
        for step in (_undo_interrupted_change, _clear_rejected_checkpoints):
            try:
                step(machine)
            except (SplitError, OSError) as error:
                faults.append(str(error))
    finally:
        session.unlock()
    if faults:
        raise Failure(" ".join(faults))


def _undo_interrupted_change(machine: Machine) -> None:
    """It is never finished instead: no kubelet was seen to be stable on its settings, and nothing would roll back."""
    opened = journal.load(machine)
    for path in (JOURNAL, record.PATH, *(opened.before if opened else ())):
        files.remove_draft(machine, path)
    if opened is None:
        return
    old = opened.old_files(machine)
    files.write_checked(machine, old)
    files.write_checked(machine, opened.checkpoints, mode=0o600)
    if any(path.startswith(systemd.UNIT_FOLDERS) for path in old):
        systemd.reload(machine)
    opened.restore_record(machine)
    journal.close(machine)
    log(f"Undid a kubelet change that was interrupted. Put back: {', '.join(old) or 'no file'}. Run it again.")


def _clear_rejected_checkpoints(machine: Machine) -> None:
    host = observe(machine, api=False, interrupts=False)
    host.require("kubelet")
    if host.kubelet is None:
        return
    for each in invalid_checkpoints(host.kubelet.configured, host.kubelet, host.topology, host.memory):
        rejected = f"The kubelet would reject {each.path}: {each.reason}."
        if host.pods is None or any(pod.containers for pod in host.pods):
            raise Failure(f"{rejected} It was left, as containers may be running on it. Run coresplit.aio.converge.")
        files.put(machine, each.path, None)
        log(f"{rejected} It was cleared.")

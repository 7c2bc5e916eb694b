# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The unit that runs the recovery at boot. A transaction installs it first, since it may be the host's first."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ...._core.changes import FILE, Change
from ...._core.errors import SplitError
from ...._host.kubelet.locate import JOURNAL
from ...._host.kubelet.state import Kubelet
from ...._system import files, installation, lock, program, systemd
from ...._system.machine import Machine
from ...._system.program import Unit
from ...._system.session import Session
from ...._system.units import read_unit

NAME = "coresplit-recover.service"
_SECONDS = 60


def unit(machine: Machine, service: str) -> Unit:
    """`service` is the one that runs the kubelet."""
    # Whatever the kubelet waits for may mount its folder, write its files or set huge pages aside.
    lines = [line for line in read_unit(machine, service) if line.key in ("After", "RequiresMountsFor")]
    waits = "".join(f"{line.key}={line.value}\n" for line in lines if not _is_own(line.value))
    text = f"""[Unit]
Description=Undo an interrupted kubelet change, and clear checkpoints that would stop the kubelet
# Once a run has changed this host since it booted, all this is left to the runs.
ConditionPathExists=!{lock.STAMP}
{waits}Before={service}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={program.command(program.RECOVER)}
TimeoutStartSec={_SECONDS}
TimeoutStopSec=5
SyslogIdentifier=coresplit

[Install]
# The kubelet starts whether a wanted unit fails or not.
WantedBy={service}
"""
    return Unit(NAME, text)


def missing(machine: Machine, kubelet: Kubelet) -> list[Change]:
    return installation.missing(machine, [unit(machine, kubelet.unit)]) if systemd.is_running(machine) else []


def install(machine: Machine, kubelet: Kubelet, changes: Sequence[Change]) -> None:
    if changes:
        installation.install(machine, changes)
        files.sync_folder(machine, installation.unit_path(f"{kubelet.unit}.wants"))
    if any(change.target == program.PATH and change.before for change in changes):
        # One that is running would go on importing from a program that is no longer the one it opened.
        systemd.systemctl(machine, "try-restart", "--no-block", "coresplit-*.service")


def take_back(session: Session, changes: Sequence[Change]) -> None:
    """After a change that came to nothing, remove what it was the first to install."""
    machine, new = session.machine, [each.target for each in changes if each.kind == FILE and each.before is None]
    if not new or machine.exists(JOURNAL):
        return
    with contextlib.suppress(SplitError):  # They do no harm, and the first failure is the one to tell.
        installation.remove_units(machine, [path for path in new if path != program.PATH])
        if program.PATH in new:
            files.put(machine, program.PATH, None)
        systemd.reload(machine)
        session.changes = [change for change in session.changes if change not in changes]


def _is_own(value: str) -> bool:
    """A specifier would mean something else in our unit, and our unit cannot wait for itself."""
    return "%" in value or "coresplit" in value

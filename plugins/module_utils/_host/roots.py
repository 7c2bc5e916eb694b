# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn `root` into a machine: the live one, a folder that mirrors /, a capture or a sosreport."""

from __future__ import annotations

import os

from .._core.errors import Refusal, quoted
from .._system.machine import Machine
from .host import Host


def open_root(root: str) -> Machine:
    if not os.path.isdir(root) and not os.path.isfile(root):
        raise Refusal(
            f"root {quoted(root)} does not exist, or is not a file or folder. Point it at a capture, an unpacked "
            "sosreport, or a folder that mirrors a host's /."
        )
    machine = Machine(root)
    if machine.live:
        return machine
    from . import capture_notes, sosreport

    if machine.is_folder(sosreport.COMMANDS):
        return sosreport.Sosreport(root)
    if os.path.isfile(root):
        from .._system.archive import ArchiveMachine, unpack

        machine = ArchiveMachine(root, unpack(root))
        if not machine.exists(capture_notes.PATH):
            raise Refusal(
                f"root {quoted(root)} is not a capture: it has no {capture_notes.PATH}. Unpack it, and point root at "
                "the folder."
            )
    capture_notes.load(machine)
    return machine


def complete(machine: Machine, host: Host) -> Host:
    """Add what a copy of a host knows beyond its files, or note what it is known to lack."""
    if machine.live:
        return host
    from . import capture_notes, sosreport

    if isinstance(machine, sosreport.Sosreport):
        return sosreport.with_gaps(machine, host)
    return capture_notes.restore(machine, host)

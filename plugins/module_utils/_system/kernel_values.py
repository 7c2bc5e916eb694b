# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Settings that are one file under /proc/sys or /sys, and that the kernel forgets at boot."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence

from .._core.changes import KERNEL, Change
from .._core.errors import Failure
from .machine import Machine
from .record import Original, Record, boot_id
from .session import Session

_TRIES, _PAUSE = 40, 0.05


def read(machine: Machine, path: str) -> str | None:
    """Of a file that lists its choices, as `always [madvise] never`, the chosen one."""
    text = machine.value(path)
    chosen = re.search(r"\[(\S+)\]", text or "")
    return chosen[1] if chosen else text


def changes(machine: Machine, wanted: Mapping[str, str], label: Callable[[str], str]) -> list[Change]:
    """A file that this kernel lacks is passed over."""
    now = {path: read(machine, path) for path in wanted}
    differing = (path for path in wanted if now[path] not in (None, wanted[path]))
    return [Change(KERNEL, path, now[path], wanted[path], label(path)) for path in differing]


def originals(machine: Machine, record: Record, concern: str) -> dict[str, str]:
    """What each file had before we wrote it, for those that still have our value."""
    entries = _entries(machine, record, concern)
    return {each.target: each.original or "" for each in entries if read(machine, each.target) == each.ours}


def write(session: Session, wanted: Sequence[Change]) -> None:
    """All of them, in order, or none."""
    machine = session.machine
    if not session.begin(wanted):
        return
    for change in wanted:
        if fault := _set(machine, change.target, change.after or ""):
            _set(machine, change.target, change.before or "")  # The kernel keeps a limit that it cannot meet yet.
            # A governor can bar or change a preference, so all are looked at, and in both orders.
            for each in (*reversed(wanted), *wanted):
                if read(machine, each.target) != each.before:
                    _set(machine, each.target, each.before or "")
            stuck = [each for each in wanted if read(machine, each.target) != each.before]
            session.retract([each for each in wanted if each not in stuck])
            ending = f"{stuck[0].target} could not be put back" if stuck else "The old values are back"
            raise Failure(
                f'The kernel did not take "{change.after}" in {change.target}: {fault}. {ending}. '
                "Check whether the firmware or another program holds that setting, or leave it out."
            )


def undo(session: Session, record: Record, concern: str, back: Sequence[Change]) -> None:
    """A value that cannot go back is a warning, so that it does not stop the rest of a reset."""
    machine = session.machine
    for entry in _entries(machine, record, concern):
        if (now := read(machine, entry.target)) not in (None, entry.ours, entry.original):
            session.warnings.append(f'Someone else has since set {entry.target} to "{now}". It stays so.')
    for change in back if session.begin(back) else ():
        if fault := _set(machine, change.target, change.after or ""):
            session.warnings.append(f'{change.target} could not go back to "{change.after}": {fault}.')


def _entries(machine: Machine, record: Record, concern: str) -> list[Original]:
    return [entry for entry in record.of_concern(concern, KERNEL) if entry.boot == boot_id(machine)]


def _set(machine: Machine, path: str, value: str) -> str | None:
    """Why the file does not have the value, if it has not."""
    try:
        machine.set_value(path, value)
    except OSError as error:
        return str(error.strerror).lower()
    for _ in range(_TRIES):
        if (now := read(machine, path)) == value:
            return None
        time.sleep(_PAUSE)  # A frequency limit is a request, which a kernel worker takes up a little later.
    return f'it reads "{now}"'

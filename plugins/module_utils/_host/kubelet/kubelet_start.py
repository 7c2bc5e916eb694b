# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A note of what the running kubelet started with. It reads its files and counts huge pages once, and never tells.

The note names one process and lasts one boot, so it needs no clock. It is only evidence: where it is absent, damaged
or another process's, the kubelet is judged without it.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..._core.errors import MALFORMED, Refusal, SplitError
from ..._system import files, lock, stored, sysfs
from ..._system.machine import Machine
from .fields import FIELDS, check_shapes
from .state import Kubelet, Settings

PATH = f"{lock.FOLDER}/kubelet-start.json"
VERSION = 1


@dataclass(frozen=True)
class StartNote:
    values: Mapping[str, Any] | None = None  # Its merged settings.
    pages: Mapping[int, int] | None = None  # How many huge pages there were, by size.


def load(machine: Machine, pid: int) -> StartNote:
    def build(data: dict[str, Any]) -> StartNote:
        if data["process"] != _identity(machine, pid):
            return StartNote()
        check_shapes(data["values"] or {}, PATH)
        pages = None if data["pages"] is None else {int(size): int(count) for size, count in data["pages"].items()}
        return StartNote(data["values"], pages)

    try:
        return stored.load(machine, PATH, VERSION, build, "") or StartNote()
    except (Refusal, *MALFORMED):
        return StartNote()


def add(machine: Machine, pid: int, settings: Settings | None = None, pages: Mapping[int, int] | None = None) -> None:
    """What is noted already stays, since it was seen nearer to the start."""
    old = note = load(machine, pid)
    if note.values is None and settings is not None:
        note = replace(note, values=plain_values(settings))
    if note.pages is None:
        note = replace(note, pages=pages)
    if note != old:
        files.put(machine, PATH, as_text(machine, pid, note))


def as_text(machine: Machine, pid: int, note: StartNote) -> str:
    return json.dumps({"version": VERSION, "process": _identity(machine, pid), **vars(note)}) + "\n"


def plain_values(settings: Settings) -> dict[str, Any]:
    """As a note holds them. Other fields may be secret."""
    return dict(json.loads(json.dumps({k: v for k, v in settings.values.items() if k in FIELDS}, default=str)))


def start_ticks(machine: Machine, pid: int) -> int | None:
    """When a process started, counted from the boot."""
    fields = (machine.read(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    return int(fields[19]) if len(fields) > 19 and fields[19].isdigit() else None


def _identity(machine: Machine, pid: int) -> list[int | None]:
    return [pid, start_ticks(machine, pid)]


def note_start(machine: Machine, kubelet: Kubelet, *, is_ours: bool = False) -> None:
    """`is_ours` is for one that we have just started, whose files are in force whatever their times say."""
    if kubelet.pid is None:
        return
    with suppress(SplitError):  # The note is only evidence, and no reason to fail a change.
        memory = sysfs.read_memory(machine)
        settings = kubelet.settings if is_ours or not kubelet.restart_pending else None
        add(machine, kubelet.pid, settings, memory.page_totals if memory else None)

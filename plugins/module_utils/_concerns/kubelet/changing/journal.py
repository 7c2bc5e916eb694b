# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All that it takes to roll a kubelet change back, on disk from before the first write until after the last."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...._host.kubelet.locate import JOURNAL
from ...._system import files, record, stored
from ...._system.machine import Machine

VERSION = 2  # Its entries name their concern.


@dataclass(frozen=True)
class Journal:
    before: Mapping[str, str | None]  # Each file's text; None is no file.
    after: Mapping[str, str | None]
    checkpoints: Mapping[str, str | None]  # Those that the old settings accept.
    noted: list[list[str]]  # The kind and target of each entry of the undo record that the change touches.
    originals: list[record.Original]  # Those entries, where they were there before.
    restarts: bool

    def old_files(self, machine: Machine) -> dict[str, str | None]:
        """What to put back. A file that someone has edited since is theirs."""
        return {path: text for path, text in self.before.items() if machine.read(path) == self.after[path]}

    def old_record(self, current: record.Record) -> record.Record:
        kept = {key: entry for key, entry in current.originals.items() if list(key) not in self.noted}
        return replace(current, originals={**kept, **{(entry.kind, entry.target): entry for entry in self.originals}})

    def restore_record(self, machine: Machine) -> None:
        if self.noted:
            current = record.load(machine)
            restored = self.old_record(current)
            if restored == record.Record():
                files.put(machine, record.PATH, None)
            elif restored != current:
                record.save(machine, restored)


def load(machine: Machine) -> Journal | None:
    fix = "An interrupted run left it. Check that the kubelet runs, delete the file, and run again."
    return stored.load(machine, JOURNAL, VERSION, _journal, fix)


def save(machine: Machine, journal: Journal) -> None:
    files.put(machine, JOURNAL, json.dumps({"version": VERSION, **asdict(journal)}, indent=1) + "\n", mode=0o600)


def close(machine: Machine) -> None:
    files.put(machine, JOURNAL, None)


def _journal(data: Mapping[str, Any]) -> Journal:
    journal = Journal(**{**data, "originals": list(map(record.read_original, data["originals"]))})
    texts = [*journal.before.values(), *(journal.after[path] for path in journal.before), *journal.checkpoints.values()]
    if not all(each is None or isinstance(each, str) for each in texts):
        raise TypeError("a file is not text")
    return journal

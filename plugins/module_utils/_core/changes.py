# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One change to a host. A list of them yields `changed`, the diff and the undo record."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .wording import encodable

# Kinds are stored in the undo record, so their spelling is fixed.
FILE = "file"  # Target: a path. Values: its whole text, or None for no file.
SETTING = "setting"  # Target: a KubeletConfiguration field. Values: its merged value, as JSON.
CPUSET = "cpuset"  # Target: a cgroup. Values: a CPU list, or None for no cgroup.
MEMS = "mems"  # Target: a cgroup. Values: a node list.
MEMBERS = "members"  # Target: a cgroup v1 cpuset that adopts processes. Values: the cpuset that they are in.
MASK = "mask"  # Target: a process or thread. Values: a CPU list.
QUOTA = "quota"  # Target: a cgroup. Values: microseconds per period, or "max".
IRQ = "irq"  # Target: an affinity file under /proc or /sys. Values: a CPU list.

_LONGEST_DIFF = 50
_NO_FILE = "(no file)"
_OUR_FILE = re.compile(r"(?:#!.*\n)?# Written by coresplit\.aio")
# What may be shown of text that we did not write just now. The rest of it may be secret.
_PLACEMENT = re.compile(
    r"""\b(?:Allowed(?:CPUs|MemoryNodes)|CPUAffinity|\w+_BANNED_CPU\w+)=["']?[0-9a-f,-]*["']?(?!\S)"""
    r"|--banirq=[0-9]+|--policyscript=[\w/.-]+"
)


@dataclass(frozen=True)
class Change:
    kind: str
    target: str
    before: str | None
    after: str | None
    label: str = ""  # What a person calls the target, where that is clearer: a pod's or a process's name.
    shown: tuple[str, str] | None = field(default=None, compare=False)  # What a diff has of a file, before and after.

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.label or self.target}"


def as_diff(changes: Sequence[Change]) -> list[dict[str, str]]:
    """Ansible's diff: one entry for each file, and one for all live values. No file is shown whole."""
    entries = [
        _entry(change.target, *(change.shown or _changed_lines(change))) for change in changes if change.kind == FILE
    ]
    live = [change for change in changes if change.kind != FILE]
    if live:
        shown = live[:_LONGEST_DIFF]
        more = f"and {len(live) - len(shown)} more\n" if len(live) > len(shown) else ""
        before = "".join(f"{change.subject}: {change.before or 'unset'}\n" for change in shown)
        after = "".join(f"{change.subject}: {change.after or 'unset'}\n" for change in shown)
        entries.append(_entry("running host", before, after + more))
    return entries


def _changed_lines(change: Change) -> tuple[str, str]:
    old, new = ((text or "").splitlines() for text in (change.before, change.after))
    removed, added = [line for line in old if line not in new], [line for line in new if line not in old]
    before = [_NO_FILE] if change.before is None else _placements(removed, "removed")
    after = added if _OUR_FILE.match(change.after or "") else _placements(added, "added")
    after = [_NO_FILE] if change.after is None else after
    return "".join(f"{line}\n" for line in before), "".join(f"{line}\n" for line in after)


def _placements(lines: Sequence[str], verb: str) -> list[str]:
    found = [_PLACEMENT.findall(line) for line in lines]
    others = [f"(other lines {verb}: {found.count([])})"] if [] in found else []
    return [*(setting for settings in found for setting in settings), *others]


def _entry(header: str, before: str | None, after: str | None) -> dict[str, str]:
    return {"before_header": header, "after_header": header, "before": encodable(before), "after": encodable(after)}

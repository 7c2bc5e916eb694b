# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One change to a host. A list of them yields `changed`, the diff and the undo record."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .wording import encodable, some

# Kinds are stored in the undo record, so their spelling is fixed.
FILE = "file"  # Target: a path. Values: its whole text, or None for no file.
SETTING = "setting"  # Target: a KubeletConfiguration field. Values: its merged value, as JSON.
CPUSET = "cpuset"  # Target: a cgroup. Values: a CPU list, or None for no cgroup.
MEMS = "mems"  # Target: a cgroup. Values: a node list.
MEMBERS = "members"  # Target: a cgroup v1 cpuset that adopts processes. Values: the cpuset that they are in.
MASK = "mask"  # Target: a process or thread. Values: a CPU list.
QUOTA = "quota"  # Target: a cgroup. Values: microseconds per period, or "max".
IRQ = "irq"  # Target: an affinity file under /proc or /sys. Values: a CPU list.
PAGES = "huge pages"  # Target: a NUMA node's nr_hugepages. Values: a count.
SWITCH = "vswitch"  # Target: a key of Open vSwitch's other_config. Values: its text, or None for no key.
KERNEL = "kernel"  # Target: a one-value file under /proc/sys or /sys. Values: its text.
QUEUES = "queues"  # Target: a NIC. Values: ethtool's words, as "combined 4".
PROTECTION = "memory.min"  # Target: a cgroup. Values: a quantity, or "max".
ENABLED_UNIT = "unit"  # Target: a systemd unit. Values: "enabled", or None.

_LONGEST_DIFF = 50
_MOST_UNFOLDED = 3
# What may be shown of a file's text. The rest of it may be secret.
_PLACEMENT = re.compile(
    r"""\b(?:Allowed(?:CPUs|MemoryNodes)|CPUAffinity|CPUWeight|MemoryMin|\w+_BANNED_CPU\w+)=["']?[0-9a-f,-]+["']?(?!\S)"""
    r"|--banirq=[0-9]+|--policyscript=[\w/.-]+"
)
LIVE = "running host"  # The header of a diff's entry for all that is not a file.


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
    if live := [change for change in changes if change.kind != FILE]:
        before, after = _lines(live, lambda change: change.before), _lines(live, lambda change: change.after)
        entries.append(_entry(LIVE, before, after))
    return entries


def file_event(change: Change) -> str:
    """For a file with no setting to show."""
    return "(created)\n" if change.before is None else "(removed)\n" if change.after is None else "(edited)\n"


def _lines(changes: Sequence[Change], value: Callable[[Change], str | None]) -> str:
    """One side of a diff. Many with the same value share a line."""
    groups: dict[tuple[str, str], list[str]] = {}
    for change in changes:
        if text := value(change):
            groups.setdefault((change.kind, text), []).append(change.label or change.target)
    lines: list[str] = []
    for (kind, text), names in groups.items():
        # An IRQ's label starts with its number, and numbers are short enough to give them all.
        label = ", ".join(name.partition(" (")[0] for name in names) if kind == IRQ else some(names)
        lines += [f"{kind} {name}: {text}\n" for name in (names if len(names) <= _MOST_UNFOLDED else [label])]
    more = f"and {len(lines) - _LONGEST_DIFF} more\n" if len(lines) > _LONGEST_DIFF else ""
    return "".join(lines[:_LONGEST_DIFF]) + more


def _changed_lines(change: Change) -> tuple[str, str]:
    old, new = (_PLACEMENT.findall(text or "") for text in (change.before, change.after))
    removed = "".join(f"{setting}\n" for setting in old if setting not in new)
    added = "".join(f"{setting}\n" for setting in new if setting not in old)
    return removed, added if (removed or added) and change.after is not None else file_event(change)


def _entry(header: str, before: str | None, after: str | None) -> dict[str, str]:
    return {"before_header": header, "after_header": header, "before": encodable(before), "after": encodable(after)}

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The state record: the declarations applied, and the original of every value that was changed."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .._core.cgroups import is_pod_or_below
from .._core.changes import CPUSET, FILE, IRQ, MASK, PAGES, QUOTA, SETTING, SWITCH, Change
from .._core.cpuset import CpuSet
from .._core.declaration import DEFAULT_AREAS, Applied, read_options
from . import files, stored
from .machine import Machine

FOLDER = "/var/lib/coresplit"
PATH = f"{FOLDER}/state.json"
VERSION = 2


@dataclass(frozen=True)
class Original:
    kind: str
    target: str
    original: str | None  # Before our first change.
    ours: str | None  # After our last.
    boot: str = ""  # For a live value, the boot that it belongs to.
    concern: str = ""  # Which one puts it back.


@dataclass(frozen=True)
class Record:
    applied: Applied | None = None
    previous: Applied | None = None
    originals: Mapping[tuple[str, str], Original] = field(default_factory=dict)  # By kind and target.
    kept: Mapping[str, Applied] = field(default_factory=dict)  # By area. After a narrow run, not all are `applied`.

    def of_concern(self, concern: str, *kinds: str) -> list[Original]:
        return [entry for entry in self.of_kind(*kinds) if entry.concern == concern]

    def of_kind(self, *kinds: str) -> list[Original]:
        return [entry for entry in self.originals.values() if entry.kind in kinds]

    def noting(self, changes: Iterable[Change], boot: str, concern: str = "") -> Record:
        # Threads and pod cgroups do not outlive their boot, so neither need their entries.
        originals = {
            key: entry for key, entry in self.originals.items() if entry.boot == boot or entry.kind not in (MASK, QUOTA)
        }
        for change in changes:
            if change.kind == CPUSET and is_pod_or_below(change.target):
                continue  # Undo has a pod follow its parent. What it had may have been the CPU manager's doing.
            key = (change.kind, change.target)
            scope = "" if change.kind in (FILE, SETTING, PAGES, SWITCH) else boot
            known = originals.get(key)
            original = known.original if known and known.boot == scope else change.before
            originals[key] = Original(change.kind, change.target, original, change.after, scope, concern)
            if original == change.after:
                del originals[key]
        return replace(self, originals=originals)


def boot_id(machine: Machine) -> str:
    return machine.value("/proc/sys/kernel/random/boot_id") or ""


def load(machine: Machine) -> Record:
    fix = (
        "Restore this state record from a backup, or move it away: converge then works again, but reset can no longer "
        "undo earlier changes."
    )
    return stored.load(machine, PATH, VERSION, _record, fix) or Record()


def save(machine: Machine, record: Record) -> None:
    data = {
        "version": VERSION,
        "applied": _plain(record.applied),
        "previous": _plain(record.previous),
        "kept": {area: _plain(applied) for area, applied in record.kept.items()},
        "originals": [vars(entry) for entry in record.originals.values()],
    }
    # Private, since an original file may hold a proxy's password.
    files.put(machine, PATH, json.dumps(data, indent=1) + "\n", mode=0o600)


def _record(data: Mapping[str, Any]) -> Record:
    originals = {(entry.kind, entry.target): entry for entry in map(read_original, data["originals"])}
    applied = data["applied"] and _applied(data["applied"])
    if "kept" in data:
        kept = {area: _applied(each) for area, each in data["kept"].items()}
    else:  # In version 1, the boot service kept every managed area.
        kept = dict.fromkeys(read_options(applied.options).get("manage", DEFAULT_AREAS), applied) if applied else {}
    return Record(applied, data["previous"] and _applied(data["previous"]), originals, kept)


def read_original(data: Mapping[str, Any]) -> Original:
    if not all(isinstance(value, str) or value is None for value in data.values()):
        raise TypeError("an original is not text")
    return Original(**{"concern": _version_1_concern(data["kind"], data["target"]), **data})


def _version_1_concern(kind: str, target: str) -> str:
    """Those entries name none. This is what that version wrote, so it never changes."""
    if kind != FILE:
        return {SETTING: "kubelet", MASK: "masks", QUOTA: "quota", IRQ: "irqs"}.get(kind, "cpusets")
    if target in ("/etc/sysconfig/irqbalance", "/etc/default/irqbalance"):
        return "irqs"
    return "cpusets" if "/zz-coresplit-" in target else "kubelet"


def _applied(data: Mapping[str, Any]) -> Applied:
    read_options(data["options"])
    layout = {function: str(CpuSet.parse(cpus)) for function, cpus in data["layout"].items()}
    return Applied(data["options"], layout, CpuSet.parse(data["online"]))


def _plain(applied: Applied | None) -> dict[str, object] | None:
    return {**asdict(applied), "online": str(applied.online)} if applied else None

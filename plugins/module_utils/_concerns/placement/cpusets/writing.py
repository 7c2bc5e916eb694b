# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writing cpusets: in the order that v1 demands, and through systemd where it owns the cgroup."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ...._core.cgroups import Cgroups, ancestors, contains_pods, is_pod_or_below, slice_cgroup
from ...._core.cpuset import CpuSet
from ...._core.errors import Failure
from ...._system import cgroups as cgroupfs
from ...._system import files, systemd
from ...._system.machine import Machine
from ...._system.systemd import DROP_IN_FOLDER
from ..pods import pool_file
from .confinement import DROP_INS, drop_in, unit_of

_GONE = (errno.ENOENT, errno.ENODEV, errno.ESRCH)
_MAX_WEIGHT = 10000
# Where `set-property --runtime` is saved, for a transient unit and for any other.
_TRANSIENT = "/run/systemd/transient"
_CONTROL = "/run/systemd/system.control"


@dataclass(frozen=True)
class Resource:
    file: str
    setting: str  # systemd's name for it.


CPUS = Resource("cpuset.cpus", "AllowedCPUs")
MEMS = Resource("cpuset.mems", "AllowedMemoryNodes")


def read_drop_ins(machine: Machine) -> dict[str, str]:
    """Our own drop-ins, and the file of pools that goes with them, by path."""
    folders = [f"{DROP_IN_FOLDER}/{name}" for name in machine.folders(DROP_IN_FOLDER) if name.endswith(".d")]
    paths = (*(f"{folder}/{name}" for folder in folders for name in DROP_INS), pool_file.PATH)
    return {path: text for path in paths if (text := machine.read(path)) is not None}


def read_mems(machine: Machine, cgroups: Cgroups) -> dict[str, CpuSet]:
    base = cgroupfs.mount(machine, "cpuset")
    mems = {path: _read(machine, base + path, MEMS) for path in cgroups.cpusets}
    return {**mems, "/": mems["/"] or CpuSet.parse(machine.value(f"{base}/cpuset.mems.effective") or "")}


def write_unified(machine: Machine, resource: Resource, wanted: Mapping[str, CpuSet]) -> None:
    """What only widens goes last, so that a limit that moves between a parent and its children leaves no gap."""

    def only_widens(path: str) -> bool:
        had = _read(machine, cgroupfs.MOUNT + path, resource)
        return bool(had) and had <= wanted[path]

    for path in sorted(sorted(wanted), key=only_widens):
        # Setting one unit makes systemd apply its siblings' drop-ins too, which saves most of the calls.
        if _read(machine, cgroupfs.MOUNT + path, resource) != wanted[path]:
            set_unified(machine, resource, path, wanted[path])


def set_unified(machine: Machine, resource: Resource, path: str, ids: CpuSet) -> None:
    folder, unit = cgroupfs.MOUNT + path, unit_of(path)
    try:
        if unit and systemd.is_running(machine):
            if _may_be_inactive(machine, path, unit):
                systemd.systemctl(machine, "start", "--", unit)
            systemd.set_property(machine, unit, f"{resource.setting}={ids}")
            if is_pod_or_below(path):
                _outrank_default(machine, unit, resource, ids)
        else:
            for parent in ["/", *reversed(list(ancestors(path)))]:
                _write(machine, f"{cgroupfs.MOUNT}{parent}/cgroup.subtree_control", "+cpuset")
            _write(machine, f"{folder}/{resource.file}", str(ids))
    except Failure:
        if machine.is_folder(folder):  # A unit may end at any moment, and that is no failure.
            raise


def apply_weight(machine: Machine, unit: str) -> None:
    """Give a top-level unit the weight that systemd has for it now. A reload alone applies no drop-in."""
    path = f"{cgroupfs.MOUNT}/{unit}/cpu.weight"
    weight = systemd.show(machine, unit, "CPUWeight").get("CPUWeight", "")
    weight = weight if weight.isdigit() and int(weight) <= _MAX_WEIGHT else "100"  # systemd has two words for unset.
    _write(machine, path, weight)
    if (found := machine.value(path)) not in (None, weight):
        raise Failure(f"{path} was given {weight}, but reads {found}. Look for another tool that writes it.")


def write_legacy(
    machine: Machine, resource: Resource, wanted: Mapping[str, CpuSet], when_wide: Callable[[], None] = lambda: None
) -> None:
    """Widen from the top to old and new together, then narrow from the bottom: a child must always fit its parent."""
    base = cgroupfs.mount(machine, "cpuset")
    for path, ids in sorted(wanted.items()):
        had = _read(machine, base + path, resource)
        if not ids <= had:
            _write(machine, f"{base}{path}/{resource.file}", str(had | ids))
    when_wide()
    for path, ids in sorted(wanted.items(), reverse=True):
        if _read(machine, base + path, resource) != ids:
            # EBUSY is a child that was born meanwhile. The caller's next attempt finds it.
            _write(machine, f"{base}{path}/{resource.file}", str(ids), tolerated=(*_GONE, errno.EBUSY))


def create_legacy(machine: Machine, path: str) -> None:
    """A new v1 cpuset takes no task until it has memory nodes."""
    base = cgroupfs.mount(machine, "cpuset")
    os.makedirs(machine.locate(base + path), exist_ok=True)
    _write(machine, f"{base}{path}/{MEMS.file}", str(_read(machine, base + posixpath.dirname(path), MEMS)))


def remove_legacy(machine: Machine, path: str) -> None:
    """Remove a cpuset that we made, unless it is still in use."""
    with contextlib.suppress(OSError):
        os.rmdir(machine.locate(cgroupfs.mount(machine, "cpuset") + path))


def move_processes(machine: Machine, moves: Mapping[int, str]) -> None:
    """Oldest first, so that a child forked meanwhile is born in the right place."""
    base = cgroupfs.mount(machine, "cpuset")
    for pid, path in sorted(moves.items()):
        _write(machine, f"{base}{path}/cgroup.procs", str(pid))


def forget_properties(machine: Machine, resource: Resource, paths: Iterable[str]) -> None:
    """Delete what `set-property --runtime` wrote. The kernel keeps the last value."""
    for unit in filter(None, map(unit_of, paths)):
        for path in _saved_properties(unit, resource):
            files.remove_with_folder(machine, path)


def forget_ended_pods(machine: Machine) -> None:
    """The saved properties of a slice that is not transient outlive it, and a static pod would get them again."""
    for name in machine.folders(_CONTROL):
        cgroup = slice_cgroup(name.removesuffix(".slice.d").split("-"))
        if name.endswith(".slice.d") and is_pod_or_below(cgroup) and not machine.is_folder(cgroupfs.MOUNT + cgroup):
            for file in machine.entries(f"{_CONTROL}/{name}"):
                files.remove_with_folder(machine, f"{_CONTROL}/{name}/{file}")


def _may_be_inactive(machine: Machine, path: str, unit: str) -> bool:
    """Before systemd 252, a slice that our drop-in matches cannot be transient. The kubelet then makes the cgroup
    itself, and systemd writes nothing to it until the slice is started."""
    is_pods_slice = contains_pods(path) and unit.endswith(".slice")
    return is_pods_slice and not machine.exists(f"{_TRANSIENT}/{unit}") and machine.is_folder(cgroupfs.MOUNT + path)


def _outrank_default(machine: Machine, unit: str, resource: Resource, ids: CpuSet) -> None:
    """Older systemd saves a property with no empty assignment first, so a reload would add the default's CPUs to it."""
    for path in _saved_properties(unit, resource):
        if (saved := machine.read(path)) is not None and f"{resource.setting}=" not in saved.splitlines():
            files.put(machine, path, drop_in(unit, ids, resource.setting))


def _saved_properties(unit: str, resource: Resource) -> list[str]:
    return [f"{folder}/{unit}.d/50-{resource.setting}.conf" for folder in (_CONTROL, _TRANSIENT)]


def _read(machine: Machine, folder: str, resource: Resource) -> CpuSet:
    return CpuSet.parse(machine.value(f"{folder}/{resource.file}") or "", resource.file)


def _write(machine: Machine, path: str, value: str, tolerated: tuple[int, ...] = _GONE) -> None:
    try:
        machine.set_value(path, value)
    except OSError as error:
        if error.errno not in tolerated:
            raise Failure(f'The kernel refused "{value}" for {path}: {error.strerror}.') from None

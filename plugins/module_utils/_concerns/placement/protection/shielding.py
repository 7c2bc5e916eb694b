# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives slices their shares of the platform memory as `memory.min`, and never lowers a value of someone else's."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ...._core.cgroups import NO_MEMORY_LIMIT, in_machine_slice, is_within
from ...._core.changes import FILE, PROTECTION, Change
from ...._core.declaration import Declaration
from ...._core.errors import Failure
from ...._core.quantity import KI, format_bytes
from ...._host.host import Host
from ...._system import files, systemd
from ...._system.cgroups import MOUNT, walk
from ...._system.machine import Machine
from ...._system.session import Session
from .reading import SYSTEM_SLICE, DropIn, Protection, drop_in_paths, kernel_value, read_protection, set_by_others

OPTION = "protect_platform_memory"
_LARGEST_PAGE = 64 * KI  # The kernel rounds a value down to whole pages.


@dataclass
class Wanted:
    files: dict[str, str | None] = field(default_factory=dict)
    values: dict[str, tuple[int, int]] = field(default_factory=dict)  # By cgroup: what it has, and what it should have.
    defaults: dict[str, tuple[int, int]] = field(default_factory=dict)  # By slice: the same for its units.

    def add_units(self, machine: Machine) -> None:
        for unit, (old, new) in self.defaults.items():
            self.values.update(_units_following(machine, unit, old, new))


def shares(host: Host, declaration: Declaration, protection: Protection, *, at_boot: bool = False) -> dict[str, int]:
    """Bytes, by slice. The kernel honours each top-level slice's value in full, so they divide the platform memory."""
    if not (declaration.settings.get(OPTION) and declaration.total_memory and host.cgroups and host.cgroups.unified):
        return {}
    settled = max((each.amount for each in protection.ours.values()), default=0)
    if at_boot and settled:  # Services are still starting, so the last run's division stands.
        return dict.fromkeys(sorted({SYSTEM_SLICE, *protection.ours}), settled)
    homes = (each.host_units for each in host.groups(declaration.exempt_units).daemons)
    slices = {units[0] for units in homes if len(units) > 1 and units[-1].endswith(".service")}
    slices.update(unit for unit in protection.ours if f"/{unit}" in host.cgroups.cpusets)
    slices -= {"user.slice", *(unit for unit in slices if in_machine_slice(f"/{unit}"))}
    slices -= {unit for unit in slices for root in host.cgroups.pod_roots if is_within(root, f"/{unit}")}
    slices.add(SYSTEM_SLICE)
    share = declaration.total_memory // len(slices) // _LARGEST_PAGE * _LARGEST_PAGE
    return dict.fromkeys(sorted(slices), share)


def list_changes(machine: Machine, wanted_shares: Mapping[str, int]) -> list[Change]:
    return _changes(machine, _decide(machine, wanted_shares))


def apply(session: Session, wanted_shares: Mapping[str, int]) -> None:
    """With no shares, all that is ours goes."""
    machine = session.machine
    session.lock()
    wanted = _decide(machine, wanted_shares)
    changes, was_recording = _changes(machine, wanted), session.recording
    session.recording = False  # The files are wholly ours, and they tell which of the kernel's values are.
    try:
        if not session.begin(changes):
            return
    finally:
        session.recording = was_recording
    # The kernel comes first: once its file has changed, an old value of ours would pass for someone else's.
    _write(machine, wanted)
    if edits := [change for change in changes if change.kind == FILE]:
        for change in sorted(edits, key=lambda change: change.after is None):
            if change.after is None:
                files.remove_with_folder(machine, change.target)
            else:
                files.write_checked(machine, {change.target: change.after})
        systemd.reload(machine)
        wanted.add_units(machine)  # One may have started meanwhile, under the old file.
        _write(machine, wanted)
    for cgroup, (_had, amount) in wanted.values.items():
        found = kernel_value(machine, cgroup)
        if (found is None or not _is_same(found, amount)) and machine.is_folder(MOUNT + cgroup):
            raise Failure(
                f"{MOUNT}{cgroup}/memory.min was given {spelt(amount)}, but reads {spelt(found or 0)}. "
                "Look for another tool that writes it."
            )


def spelt(amount: int) -> str:
    return "max" if amount >= NO_MEMORY_LIMIT else format_bytes(amount)


def _decide(machine: Machine, wanted_shares: Mapping[str, int]) -> Wanted:
    protection = read_protection(machine, mounts=bool(wanted_shares))
    wanted = Wanted(files={path: None for _unit, path in drop_in_paths(machine)})
    for unit in sorted({*wanted_shares, *protection.ours}):
        share, old, theirs = wanted_shares.get(unit, 0), protection.ours.get(unit), set_by_others(machine, unit)
        had_from_us = old.amount if old else 0
        # Where the kernel does not tell, as in an old capture, the files are taken to be in force.
        has = protection.in_force.get(unit, max(had_from_us, theirs or 0))
        new = None
        if share > (theirs or 0) and (old or has <= share):
            for_units = not protection.recursive or bool(old and old.for_units)
            new = DropIn.of(unit, share, outranks=theirs is not None, for_units=for_units)
            wanted.files[new.path] = new.text
        if machine.is_folder(f"{MOUNT}/{unit}"):
            wanted.values[f"/{unit}"] = has, max(share, theirs or 0, 0 if has == had_from_us else has)
            wanted.defaults[unit] = _default(old), _default(new)
    wanted.add_units(machine)
    return wanted


def _default(drop_in: DropIn | None) -> int:
    return drop_in.amount if drop_in and drop_in.for_units else 0


def _units_following(machine: Machine, top: str, old: int, new: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """The units that take their value from the slice's default. Together they never get more than the slice has."""
    for cgroup in walk(machine, MOUNT, f"/{top}") if old or new else ():
        *parents, unit = cgroup.strip("/").split("/")
        # Mounts and sockets are units too. What is below any unit but a slice is not systemd's.
        has = kernel_value(machine, cgroup) if all(each.endswith(".slice") for each in parents) else None
        if has is not None and has != new and has in (0, old) and set_by_others(machine, unit) is None:
            yield cgroup, (has, new)


def _changes(machine: Machine, wanted: Wanted) -> list[Change]:
    values = (
        Change(PROTECTION, cgroup, spelt(has), spelt(amount))
        for cgroup, (has, amount) in wanted.values.items()
        if not _is_same(has, amount)
    )
    return [*files.file_changes(machine, wanted.files), *values]


def _write(machine: Machine, wanted: Wanted) -> None:
    """`set-property` would overwrite a value that someone has set the same way, and a reload may apply no drop-in."""
    for cgroup, (_had, amount) in wanted.values.items():
        path, found = f"{MOUNT}{cgroup}/memory.min", kernel_value(machine, cgroup)
        try:
            if found is not None and not _is_same(found, amount):
                machine.set_value(path, "max" if amount >= NO_MEMORY_LIMIT else str(amount))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENODEV):  # A unit may end at any moment.
                raise Failure(f"The kernel refused {spelt(amount)} for {path}: {error.strerror}.") from None


def _is_same(found: int, amount: int) -> bool:
    return abs(found - amount) < _LARGEST_PAGE

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Making partitions and taking them away, in the order that the kernel demands."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import posixpath
from collections.abc import Iterator, Mapping

from ...._core.cgroups import ancestors, is_pod_or_below, is_within
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Failure
from ...._host import partitions
from ...._host.partitions import Holdings
from ...._system import files, lock
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from . import settings
from .claims import Claim
from .kernel_masks import kernel_masks_kept
from .survey import Survey
from .tree import EXCLUSIVE, MEMBER, PARTITION, VALID

_LOCK = f"{lock.FOLDER}/partitions.lock"


@contextlib.contextmanager
def locked(machine: Machine) -> Iterator[None]:
    """The watcher does not stand back for the boot service, and both write the same lists."""
    descriptor = files.open_in_place(machine, _LOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def carry_out(machine: Machine, survey: Survey) -> dict[Claim, str]:
    """Returns why each partition that could not be made failed. Call it under the lock that the survey was taken in."""
    held = survey.tree.held
    wanted = Holdings({claim.cgroup: claim.cpus for claim in survey.granted}, survey.lists)
    refused: dict[str, str] = {}
    failed: dict[Claim, str] = {}
    if survey.changes:
        partitions.save(machine, _both(held, wanted))
        with kernel_masks_kept(machine):
            for path in survey.unwanted:
                _dissolve(machine, path)
            refused = _write_lists(machine, survey)
            for claim in survey.missing:
                above = (refused[path] for path in (claim.cgroup, *ancestors(claim.cgroup)) if path in refused)
                if cause := next(above, "") or _make(machine, claim.cgroup):
                    failed[claim] = cause
    stuck = {path: cpus for path, cpus in held.lists.items() if path in refused}
    partitions.save(machine, _both(Holdings(lists=stuck), wanted))
    if refused and not failed:
        raise Failure(f"{next(iter(refused.values()))}. Look for another tool that makes cpuset partitions.")
    return failed


def make_way(machine: Machine, lists: Mapping[str, CpuSet]) -> None:
    """Take away those of our partitions that are in the way of these `cpuset.cpus`, which are about to be written.

    The kernel would take the write. But the partition would keep its CPUs from a pod that is due them or, if that pod
    is beside it, turn invalid without giving them back.
    """
    if not settings.is_in_use(machine):
        return
    with locked(machine):
        held = partitions.load(machine).partitions
        if going := [own for own in held if any(_is_in_way(own, held[own], *each) for each in lists.items())]:
            with kernel_masks_kept(machine):
                for path in going:
                    _dissolve(machine, path)


def _is_in_way(partition: str, its_cpus: CpuSet, path: str, cpus: CpuSet) -> bool:
    if is_within(partition, path):
        return is_pod_or_below(path)
    is_beside = posixpath.dirname(path) == posixpath.dirname(partition)
    return bool(cpus & its_cpus) and (is_beside or (_is_pod(path) and _is_pod(partition)))


def _is_pod(path: str) -> bool:
    return is_pod_or_below(path) and not is_pod_or_below(posixpath.dirname(path))


def _both(old: Holdings, new: Holdings) -> Holdings:
    lists = {path: old.lists.get(path, NO_CPUS) | new.lists.get(path, NO_CPUS) for path in {*old.lists, *new.lists}}
    return Holdings({**old.partitions, **new.partitions}, lists)


def _write_lists(machine: Machine, survey: Survey) -> dict[str, str]:
    """Shrink from the bottom, then grow from the top: two cgroups side by side may never list the same CPU.

    Returns the kernel's refusals, by cgroup.
    """
    wanted, refused = survey.new_lists, {}
    now = {path: survey.tree.exclusive(path) for path in wanted}
    # Beside a partition, a list cannot be empty even for a moment, so its stand-in goes in with the first write.
    shrunk = [(path, now[path] & cpus | survey.stand_ins.get(path, NO_CPUS)) for path, cpus in wanted.items()]
    for path, cpus in (*reversed(shrunk), *wanted.items()):
        if cpus != now[path]:
            if cause := _write(machine, path, EXCLUSIVE, str(cpus)):
                refused[path] = cause
            else:
                now[path] = cpus
    return {path: cause for path, cause in refused.items() if now[path] != wanted[path]}


def _make(machine: Machine, path: str) -> str:
    """The kernel takes the write whatever comes of it, so only the file tells. Returns the cause of a failure."""
    cause, state = _write(machine, path, PARTITION, VALID), machine.value(f"{MOUNT}{path}/{PARTITION}")
    if cause or state in (VALID, None):  # With no file, the pod has ended.
        return cause
    _dissolve(machine, path)
    return f'{MOUNT}{path}/{PARTITION} read "{state}"'


def _dissolve(machine: Machine, path: str) -> None:
    cause, state = _write(machine, path, PARTITION, MEMBER), machine.value(f"{MOUNT}{path}/{PARTITION}")
    if state not in (MEMBER, None):
        raise Failure(f'The partition {path} could not be taken away, and reads "{state}". {cause}'.strip())


def _write(machine: Machine, path: str, name: str, value: str) -> str:
    """Returns the kernel's refusal. A pod may end at any moment, and that is none."""
    try:
        machine.set_value(f"{MOUNT}{path}/{name}", value)
    except OSError as error:
        if error.errno != errno.ENODEV and machine.is_folder(MOUNT + path):
            return f'The kernel refused "{value}" for {MOUNT}{path}/{name}: {error.strerror}'
    return ""

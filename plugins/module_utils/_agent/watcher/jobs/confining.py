# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keep new scopes, slices and containers on the platform CPUs.

A plain one costs a single write. Only one that needs the whole rule of the area `daemons` is worth a child.
"""

from __future__ import annotations

import contextlib
import os
import posixpath
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ...._concerns.placement.cpusets.confinement import OWN_CPUS, SHARED_CPUS, drop_in_path, unit_of
from ...._core.cgroups import contains_pods, in_kata_overhead, in_machine_slice
from ...._core.cpuset import CpuSet
from ...._core.declaration import Applied, read_options
from ...._core.process_groups import group_processes
from ...._core.wording import plain
from ...._host.distributions.floating import is_floating
from ...._host.partitions import held_cpus
from ...._system import cgroups, lock
from ...._system.machine import Machine
from ...._system.processes import read_processes
from ...._system.program import log
from ..children import Children, Mender
from ..recorded import Recorded, platform_cpus
from ..schedule import NEVER, Job

RECHECK = 30.0  # systemd does not know of our write, and may undo it at a reload.
LASTING = 120.0  # A new slice that is still in use by then gets its drop-in.
_BRIEF = (".mount", ".socket", ".swap")  # Their cgroups hold a process only for a moment.


class _Cgroup(NamedTuple):
    path: str
    inode: int  # Tells it from an earlier one of the same name.


class Confining(Job):
    title = "confine new units"

    def __init__(self, machine: Machine, children: Children) -> None:
        super().__init__(machine)
        self._mender = Mender(machine, children, "daemons")
        self._basis: object = None
        self._base, self._unified = cgroups.MOUNT, True
        self._settled: set[_Cgroup] = set()  # Narrow already, or spared. They are not read again.
        self._pinned: set[_Cgroup] = set()  # Those of them that chose their own CPUs.
        self._narrowed: dict[_Cgroup, float] = {}  # By us, and when.

    def run(self, recorded: Recorded, now: float) -> float:
        machine, applied = self.machine, recorded.watched("daemons")
        if applied is None:
            self.folders = ()
            return NEVER
        if is_floating(machine):  # Nothing tells of its end.
            return RECHECK
        if (basis := (applied, lock.stamp(machine))) != self._basis:
            self._basis, self._settled, self._pinned = basis, set(), set()
            self._base, self._unified = cgroups.mount(machine, "cpuset"), cgroups.version(machine) == "v2"
        platform, parents = platform_cpus(applied), ["/"]
        present = list(self._walk("/", platform, parents))
        self._settled.intersection_update(present)
        self._pinned.intersection_update(present)
        self._narrowed = {each: self._narrowed[each] for each in present if each in self._narrowed}
        for_rule: dict[Hashable, str] = {}
        for each in (each for each in present if each not in self._settled):
            if self._needs_rule(each, applied, now):
                for_rule[each] = each.path
            elif each not in self._settled and each not in self._narrowed and each.path.endswith(".slice"):
                parents.append(each.path)  # It is still empty.
        self.folders = [self._base + path for path in parents]
        if for_rule and self._pinned:  # The whole rule would take their CPUs too, and nobody has seen that in a plan.
            return RECHECK
        return min(self._mender.mend(for_rule, now), RECHECK if self._narrowed else NEVER)

    def _walk(self, parent: str, platform: CpuSet, parents: list[str]) -> Iterator[_Cgroup]:
        """The cgroups to judge. A slice that has to stay wide is added to `parents`, and judged by its children."""
        for each in self._children(parent):
            if contains_pods(each.path) or in_kata_overhead(each.path) or each.path.endswith(_BRIEF):
                continue
            if each in self._settled or not self._is_shared(each.path) or self._is_narrow(each.path, platform):
                yield each
            else:
                parents.append(each.path)
                yield from self._walk(each.path, platform, parents)

    def _children(self, parent: str) -> list[_Cgroup]:
        with contextlib.suppress(FileNotFoundError), os.scandir(self.machine.locate(self._base + parent)) as entries:
            return [_Cgroup(posixpath.join(parent, each.name), each.inode()) for each in entries if each.is_dir()]
        return []

    def _is_shared(self, path: str) -> bool:
        """Whether it is a slice that converge knows of, or one in which pods or VMs start."""
        if not path.endswith(".slice"):
            return False
        is_known = path.count("/") > 1 or self.machine.exists(drop_in_path(path[1:], OWN_CPUS))
        return is_known or in_machine_slice(path) or any(contains_pods(each.path) for each in self._children(path))

    def _is_narrow(self, path: str, platform: CpuSet) -> bool:
        name = "cpuset.cpus.effective" if self._unified else "cpuset.effective_cpus"
        cpus = CpuSet.parse(self.machine.value(f"{self._base}{path}/{name}") or "")
        return bool(cpus) and cpus <= platform  # Where the controller is off, a cgroup is as wide as its parent.

    def _needs_rule(self, cgroup: _Cgroup, applied: Applied, now: float) -> bool:
        """Confine or spare it here, if that is plain."""
        machine, path, platform = self.machine, cgroup.path, platform_cpus(applied)
        if self._is_narrow(path, platform):
            if cgroup not in self._narrowed or self._is_shared(path):
                self._settled.add(cgroup)
                self._narrowed.pop(cgroup, None)
                return False
            return path.endswith(".slice") and now >= self._narrowed[cgroup] + LASTING and bool(self._pids(path))
        if (unit := unit_of(path)) and machine.exists(drop_in_path(unit, SHARED_CPUS)):
            self._settled.add(cgroup)  # Converge has spared it, though its poll threads or VMs may be yet to start.
            return False
        processes = read_processes(machine, applied.online, only=pids) if (pids := self._pids(path)) else None
        if not processes:
            return False
        daemons = group_processes(processes, read_options(applied.options).get("exempt_units", ())).daemons
        usual = applied.online - CpuSet.parse(machine.value("/sys/devices/system/cpu/isolated") or "")
        usual -= held_cpus(machine)
        if cgroup in self._narrowed:  # It may still have an earlier platform's CPUs from us.
            usual &= CpuSet.parse(machine.value(f"{self._base}{path}/cpuset.cpus.effective") or "")
        chosen = CpuSet.union(mask for each in daemons for mask in each.masks if not usual <= mask) - platform
        if chosen:
            self._pinned.add(cgroup)
            log(plain(f"{path} has chosen CPUs {chosen}, and the watcher takes none away. Run coresplit.aio.audit."))
        if chosen or not daemons:
            self._settled.add(cgroup)
            return False
        if len(daemons) < len(processes) or not (self._unified and unit) or not self._narrow(path, platform):
            return True
        self._narrowed.setdefault(cgroup, now)
        return False

    def _narrow(self, path: str, platform: CpuSet) -> bool:
        with contextlib.suppress(OSError):  # It has ended, or its slice has no cpuset controller.
            self.machine.set_value(f"{self._base}{path}/cpuset.cpus", str(platform))
        if self._is_narrow(path, platform):
            log(plain(f"Confined {path} to CPUs {platform}."))
            return True
        return not self.machine.is_folder(self._base + path)

    def _pids(self, path: str) -> set[int]:
        paths = (path, *cgroups.walk(self.machine, self._base, path))
        lists = (self.machine.read(f"{self._base}{each}/cgroup.procs") or "" for each in paths)
        return {int(pid) for text in lists for pid in text.split()}

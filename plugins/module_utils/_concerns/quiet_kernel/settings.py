# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel settings that keep its own work off dedicated CPUs. docs/quiet-cores.md has the cost of each."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._core.changes import Change
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.declaration import Declaration
from ..._core.layout import Layout
from ..._core.topology import Topology
from ..._system import kernel_values
from ..._system.machine import Machine

CONCERN = OPTION = "quiet_kernel"
WATCHDOG = "/proc/sys/kernel/watchdog_cpumask"
STATISTICS = "/proc/sys/vm/stat_interval"
TRANSPARENT_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
SAME_PAGE_MERGING = "/sys/kernel/mm/ksm/run"
RELEASE = "/proc/sys/kernel/osrelease"

FIXED = {
    "/proc/sys/kernel/numa_balancing": "0",  # Its scans run inside the workload's own threads.
    "/proc/sys/kernel/timer_migration": "1",  # Otherwise a timer stays on the CPU that armed it.
    "/proc/sys/vm/compaction_proactiveness": "0",  # Moving a page interrupts each CPU that has it mapped.
    TRANSPARENT_PAGES: "never",  # So does khugepaged, as it merges pages.
}
PATHS = (*FIXED, WATCHDOG, STATISTICS)

_STATISTICS_SECONDS = 10
# From this release on, the worker that gathers memory statistics never starts on a CPU that booted isolated. A later
# partition does not count: a worker that already runs there goes on.
_SKIPS_BOOT_ISOLATED = (6, 5)


@dataclass(frozen=True)
class Kernel:
    """It reads nothing until it is asked, so a host that does not set the option pays nothing."""

    machine: Machine = field(compare=False)

    @property
    def is_known(self) -> bool:
        """A capture from before 2.0.0 has none of these files."""
        return self.machine.live or any(map(self.machine.exists, PATHS))

    @property
    def merges_pages(self) -> bool:
        return self.machine.value(SAME_PAGE_MERGING) == "1"

    def changes(
        self, declaration: Declaration, layout: Layout, topology: Topology, originals: Mapping[str, str]
    ) -> list[Change]:
        """`originals` are the values that we replaced. One that is no longer needed goes back."""
        wanted = {**originals, **FIXED}
        mask, seconds = (originals.get(path) or self.machine.value(path) or "" for path in (WATCHDOG, STATISTICS))
        dedicated = _dedicated(declaration, layout)
        if (watched := CpuSet.parse(mask, WATCHDOG)) & dedicated:
            rest = watched - dedicated
            wanted[WATCHDOG] = str(rest if rest & topology.online else layout.platform)
        is_frequent = seconds.isdecimal() and int(seconds) < _STATISTICS_SECONDS
        if is_frequent and dedicated - self._without_statistics(topology):
            wanted[STATISTICS] = str(_STATISTICS_SECONDS)
        return kernel_values.changes(self.machine, wanted, label)

    def _without_statistics(self, topology: Topology) -> CpuSet:
        release = tuple(map(int, re.findall("[0-9]{1,4}", self.machine.value(RELEASE) or "")[:2]))
        return topology.boot_isolated | topology.tickless if release >= _SKIPS_BOOT_ISOLATED else NO_CPUS


def label(path: str) -> str:
    """As sysctl and TuneD spell it."""
    return "transparent_hugepages" if path == TRANSPARENT_PAGES else path.removeprefix("/proc/sys/").replace("/", ".")


def _dedicated(declaration: Declaration, layout: Layout) -> CpuSet:
    """Any application CPU may become a pod's or a VM's own, where those are handed out."""
    handed_out = declaration.cpu_manager_policy == "static" or declaration.openstack
    return layout.vswitch | layout.isolated | (layout.application if handed_out else NO_CPUS)

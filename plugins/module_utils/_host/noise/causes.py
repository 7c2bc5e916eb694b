# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The settings behind a disturbance. They are read only once there is one."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ..._core.cgroups import ancestors
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._system import cgroups
from ..._system.bandwidth import read_bandwidth
from ..._system.machine import Machine
from ..._system.processes import read_cgroup_paths
from ..host import Host
from ..irqs.kernel import read_mask
from ..irqs.model import Irq

_INTERFACES = "/sys/class/net"


class Causes:
    def __init__(self, machine: Machine, host: Host) -> None:
        self._machine = machine
        self._host = host

    def quota(self, pids: Iterable[int]) -> float | None:
        """The tightest CFS quota over any of these processes, in CPUs. One on a cgroup above them counts too."""
        unified = cgroups.version(self._machine) == "v2"
        mount = cgroups.mount(self._machine, "cpu")
        homes = {read_cgroup_paths(self._machine, pid).get("" if unified else "cpu", "/") for pid in pids}
        paths = {path for home in homes for path in (home, *ancestors(home))}
        limits = (read_bandwidth(self._machine, mount + path, unified) for path in paths)
        return min((each.quota_us / each.period_us for each in limits if each.quota_us), default=None)

    def irq(self, number: int) -> Irq:
        """A driver can ask for an IRQ during the measurement, and then the host's reading lacks it."""
        return self._irqs.get(number) or Irq(number, tuple(self._machine.folders(f"/proc/irq/{number}")), NO_CPUS, True)

    def devices_of(self, number: int) -> list[str]:
        """The NICs that have this IRQ, and then its PCI address."""
        return [name for name, device in self._host.devices.items() if number in device.irqs]

    def steering_to(self, cpu: int) -> list[str]:
        """The NICs whose receive packet steering includes this CPU."""
        return [name for name, cpus in self._steering.items() if cpu in cpus]

    @cached_property
    def _irqs(self) -> dict[int, Irq]:
        return {irq.number: irq for irq in self._host.irqs}

    @cached_property
    def _steering(self) -> dict[str, CpuSet]:
        return {
            name: CpuSet.union(
                read_mask(self._machine, f"{_INTERFACES}/{name}/queues/{queue}/rps_cpus") or NO_CPUS
                for queue in self._machine.entries(f"{_INTERFACES}/{name}/queues")
                if queue.startswith("rx-")
            )
            for name in self._machine.entries(_INTERFACES)
        }

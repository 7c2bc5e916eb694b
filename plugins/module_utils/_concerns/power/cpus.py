# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the CPUs offer, and where sysfs has each power setting."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from ..._core.cpuset import MAX_CPUS, CpuSet
from ..._system.machine import Machine
from ..._system.sysfs import read_online
from .request import GOVERNOR, LATENCY, MAX, MIN, PREFERENCE

FILES = {
    GOVERNOR: "cpufreq/scaling_governor",
    MIN: "cpufreq/scaling_min_freq",
    MAX: "cpufreq/scaling_max_freq",
    PREFERENCE: "cpufreq/energy_performance_preference",
    LATENCY: "power/pm_qos_resume_latency_us",
}
PERFORMANCE = "performance"
_FOLDER = "/sys/devices/system/cpu/cpu"
# These drivers pick the frequency themselves. Their governor `performance` forces that preference.
_SELF_GOVERNING = ("intel_pstate", "amd-pstate-epp", "amd_pstate_epp")
_PREFERENCES = (PERFORMANCE, "balance_performance", "balance_power", "power")
# They write these settings at boot or while they run. TuneD is judged by its profile instead.
_RIVALS = ("auto-cpufreq", "cpupower", "ondemand", "power-profiles-daemon", "tlp")
_TARGETS = ("multi-user", "graphical")


@dataclass(frozen=True)
class Policy:
    """CPUs that share one governor and one range. Frequencies are in kHz."""

    cpus: CpuSet
    driver: str
    governors: tuple[str, ...]
    preferences: tuple[str, ...]
    lowest: int
    highest: int
    steps: tuple[int, ...]  # Empty where any frequency between those two will do.

    @property
    def governs_itself(self) -> bool:
        return self.driver in _SELF_GOVERNING

    def path(self, key: str) -> str:
        return path(min(self.cpus), key)


@dataclass(frozen=True)
class Cpus:
    """It reads nothing until it is asked, so a host that does not set the option pays nothing."""

    machine: Machine = field(compare=False)

    @cached_property
    def online(self) -> CpuSet:
        return read_online(self.machine)

    @cached_property
    def policies(self) -> list[Policy]:
        found, left = [], self.online
        for cpu in self.online:
            if cpu in left and self.machine.exists(path(cpu, GOVERNOR)):
                found.append(self._policy(cpu, left))
                left -= found[-1].cpus
        return found

    @property
    def is_known(self) -> bool:
        """A capture from before 2.0.0 has none of these files."""
        return self.machine.live or self.machine.exists(path(min(self.online), LATENCY)) or bool(self.policies)

    @property
    def rival_units(self) -> list[str]:
        links = (f"/etc/systemd/system/{target}.target.wants/{unit}.service" for unit in _RIVALS for target in _TARGETS)
        return list(dict.fromkeys(link.rpartition("/")[2] for link in links if self.machine.exists(link)))

    def _policy(self, cpu: int, among: CpuSet) -> Policy:
        def words(name: str) -> tuple[str, ...]:
            return tuple((self.machine.value(f"{_FOLDER}{cpu}/cpufreq/{name}") or "").split())

        def numbers(name: str) -> list[int]:
            return sorted(int(word) for word in words(name) if re.fullmatch("[0-9]{1,12}", word))

        preferences = tuple(word for word in words("energy_performance_available_preferences") if word != "default")
        return Policy(
            cpus=CpuSet([cpu, *(each for each in numbers("affected_cpus") if each < MAX_CPUS)]) & among,
            driver="".join(words("scaling_driver")),
            governors=words("scaling_available_governors"),
            # While its governor is `performance`, AMD's driver lists no other preference.
            preferences=_PREFERENCES if preferences == (PERFORMANCE,) else preferences,
            lowest=sum(numbers("cpuinfo_min_freq")),
            highest=sum(numbers("cpuinfo_max_freq")),
            steps=tuple(numbers("scaling_available_frequencies")),
        )


def path(cpu: int, key: str) -> str:
    return f"{_FOLDER}{cpu}/{FILES[key]}"


def label(file: str) -> str:
    """As `cpu3 scaling_governor`."""
    return f"cpu{file.removeprefix(_FOLDER).partition('/')[0]} {file.rpartition('/')[2]}"

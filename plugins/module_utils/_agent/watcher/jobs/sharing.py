# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Under pools, keep busy daemons and busy platform pods from starving each other.

The scheduler splits a cgroup's weight among CPUs by its load on each. On the platform CPUs, the pods therefore weigh
thousands while applications are idle, and about 4 while they are busy. No fixed weight for the daemons suits both.
"""

from __future__ import annotations

import contextlib
import os

from ...._concerns.placement.pods.declared import asks_for_pools
from ...._core.declaration import Applied
from ...._system.machine import Machine
from ..recorded import PodRoots, Recorded, platform_cpus
from ..schedule import NEVER, Job
from ..share.sides import Load, Meter, find_sides
from ..share.weights import Weights, next_factor

IDLE_TICK, TICK = 5.0, 1.0
_SATURATED = 0.9  # Below that, whoever waits for a platform CPU soon gets one.
_RISING = 0.5
_SURVEY = 5.0  # How long the lists of cgroups serve.
_CALM = 3.0  # A short lull does not throw away the weight that was found.


class Sharing(Job):
    title = "steer the daemons' share"
    is_urgent = True  # No plan reads these weights.

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._load, self._weights, self._roots = Load(machine), Weights(machine), PodRoots(machine)
        self._meter: Meter | None = None
        self._next_tick = self._survey_at = self._saturated_at = 0.0
        self._is_real_time = False

    def run(self, recorded: Recorded, now: float) -> float:
        pods, daemons = recorded.kept.get("pods"), recorded.kept.get("daemons")
        if not (pods and daemons and asks_for_pools(pods.options)):
            self.close()
            return NEVER
        if now >= self._next_tick:  # A shorter sample would be mostly noise.
            try:
                self._next_tick = now + self._tick(daemons, now)
            except Exception:
                self.close()
                raise
        return self._next_tick - now

    def close(self) -> None:
        self._meter = None
        self._weights.restore()
        self._set_real_time(False)

    def _tick(self, daemons: Applied, now: float) -> float:
        platform = platform_cpus(daemons)
        busy = self._load.busy_since_last(platform)
        if busy >= _SATURATED:
            self._saturated_at = now
        elif self._meter is None or now >= self._saturated_at + _CALM:
            self.close()
            # The load may have begun late in a long sample, so take a short one.
            return TICK if busy >= _RISING else IDLE_TICK
        self._set_real_time(True)
        if self._meter:
            sample = self._meter.sample(now)
            # After a reload the sample was taken under systemd's weights, and says nothing of ours.
            steps = busy >= _SATURATED and self._weights.are_in_force()
            factor = next_factor(self._weights.factor, sample) if steps else self._weights.factor
            self._weights.scale(factor, self._meter.sides.daemons, sample.busy_daemons)
        if self._meter is None or now >= self._survey_at:
            sides = find_sides(self.machine, platform, self._roots.find(daemons.online))
            self._meter = Meter(self.machine, sides, now)
            self._survey_at = now + _SURVEY
        return TICK

    def _set_real_time(self, wanted: bool) -> None:
        """The watcher is a daemon too, and must get to run just when daemons starve."""
        if wanted != self._is_real_time and self.machine.live:
            with contextlib.suppress(OSError):  # Some kernels allow it only in the root cgroup.
                os.sched_setscheduler(0, os.SCHED_FIFO if wanted else os.SCHED_OTHER, os.sched_param(int(wanted)))
        self._is_real_time = wanted

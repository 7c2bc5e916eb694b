# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pools that are in force on a host. The watcher follows this file, which changes together with the cgroups."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...._core.cpuset import CpuSet
from ...._system import stored
from ...._system.machine import Machine
from .patterns import read_pattern_map
from .pools import Pools

PATH = "/var/lib/coresplit/pools.json"
VERSION = 1


@dataclass(frozen=True)
class PoolFile:
    """With the kubelet's paths, so that the watcher need not read its configuration."""

    pools: Pools
    pod_roots: tuple[str, ...]
    pod_logs: str
    cpu_checkpoint: str

    def text(self) -> str:
        data = {
            "version": VERSION,
            "default": str(self.pools.default),
            "patterns": {pattern: str(cpus) for pattern, cpus in self.pools.patterns.items()},
            "pod_roots": self.pod_roots,
            "pod_logs": self.pod_logs,
            "cpu_checkpoint": self.cpu_checkpoint,
        }
        return json.dumps(data, indent=1, sort_keys=True) + "\n"


def load(machine: Machine) -> PoolFile | None:
    return stored.load(machine, PATH, VERSION, _pool_file, "Run coresplit.aio.converge, which writes it again.")


def _pool_file(data: Mapping[str, Any]) -> PoolFile:
    pools = Pools(CpuSet.parse(data["default"]), read_pattern_map(data["patterns"], "patterns"))
    return PoolFile(pools, tuple(map(str, data["pod_roots"])), str(data["pod_logs"]), str(data["cpu_checkpoint"]))

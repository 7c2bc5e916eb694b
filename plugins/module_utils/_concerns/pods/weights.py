# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""CPU weights that keep busy pods from starving the daemons whose CPUs they share.

The pods' root weighs about 39 for each allocatable CPU, and a slice of daemons 100. While the other pods are idle,
all of that weight falls on the CPUs of the busy ones: on 64 CPUs it would leave sshd and the kubelet 4% of theirs.
"""

from __future__ import annotations

from collections.abc import Collection

from ..._system import cgroups
from ..._system.machine import Machine
from ..._system.systemd import HEADER
from ..cpusets.confinement import OWN_WEIGHT, drop_in_path

_DAEMON_UNITS = ("system.slice", "user.slice", "init.scope")
_DEFAULT_WEIGHT = 100


def weight_drop_ins(machine: Machine, roots: Collection[str], drop_ins: Collection[str]) -> dict[str, str | None]:
    """Half the pods' weight, which is a third of a contended CPU. More would let daemons starve etcd instead."""
    wanted = sum(_weight(machine, root) for root in roots) // 2
    files: dict[str, str | None] = {}
    for unit in _DAEMON_UNITS:
        path = drop_in_path(unit, OWN_WEIGHT)
        without_ours = _DEFAULT_WEIGHT if path in drop_ins else _weight(machine, f"/{unit}")
        section = unit.rpartition(".")[2].capitalize()
        files[path] = f"{HEADER}[{section}]\nCPUWeight={wanted}\n" if wanted > without_ours else None
    return files


def _weight(machine: Machine, path: str) -> int:
    return machine.number(f"{cgroups.MOUNT}{path}/cpu.weight") or _DEFAULT_WEIGHT

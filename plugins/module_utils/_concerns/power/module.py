# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_power: set CPUs' governor, frequency range, energy preference and resume latency, all or none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._core import inputs
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.errors import Refusal
from ..._system import kernel_values, record
from ..._system.session import Session
from .cpus import Cpus
from .deciding import decide
from .request import CONCERN, KEYS, Group, read_settings

NAME = "cpu_power"


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    machine, session.concern = session.machine, CONCERN
    cpus = Cpus(machine)
    groups = _read_groups(params, cpus.online)
    originals = kernel_values.originals(machine, record.load(machine), CONCERN) if params.get("exclusive") else {}
    changes = decide(cpus, groups, originals)
    kernel_values.write(session, changes)
    return {"written": {change.target: change.after for change in changes}}


def _read_groups(params: Mapping[str, Any], online: CpuSet) -> list[Group]:
    if params.get("groups") is None:
        return [_read_group(params, online, "")]
    groups, named = [], NO_CPUS
    for index, given in enumerate(params["groups"]):
        groups.append(_read_group(given, online, f"groups[{index}]."))
        if twice := named & groups[-1].cpus:
            raise Refusal(f"groups names CPU {twice} twice, and a CPU has one set of values. Take it out of one group.")
        named |= groups[-1].cpus
    return groups


def _read_group(given: Mapping[str, Any], online: CpuSet, prefix: str) -> Group:
    cpus = inputs.online_cpus(given["cpus"], f"{prefix}cpus", online)
    settings = read_settings({key: given.get(key) for key in KEYS}, prefix)
    if not settings:
        raise Refusal(f'{prefix}cpus "{cpus}" comes with no setting. Give any of {", ".join(KEYS)}.')
    return Group(cpus, settings, prefix)

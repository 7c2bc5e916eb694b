# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From cgroup_cpuset's list to the wanted cpusets, and how that differs from now."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...._core import inputs
from ...._core.cgroups import Cgroups
from ...._core.changes import CPUSET, MEMBERS, MEMS, Change
from ...._core.cpuset import CpuSet
from ...._core.declaration import DEFAULT_EXEMPT_UNITS, read_options
from ...._core.errors import Refusal, quoted
from ...._host.host import Host
from ...._system import files, gpus, systemd
from ...._system.bandwidth import NESTED
from ...._system.machine import Machine
from ..daemons import confine as daemons
from ..daemons.spared_services import exempt_services
from ..pods import confine as pods
from ..pods import pins, pool_file
from ..pods.patterns import matches, read_pattern_map, read_patterns
from ..pods.pools import Pools
from . import named, writing
from .confinement import OWN_CPUS, OWN_MEMS, Confinement, configured, pending_cpus


@dataclass(frozen=True)
class Target:
    path: str | None = None
    unit: str | None = None
    workload: str | None = None
    cpus: CpuSet | None = None
    mems: CpuSet | None = None
    exempt_units: tuple[str, ...] = DEFAULT_EXEMPT_UNITS
    pools: Pools | None = None
    keep_pinned: bool | tuple[str, ...] = False  # For every pod, or for those that match.


def read_targets(entries: Sequence[Mapping[str, Any]], online: CpuSet, absent: bool = False) -> list[Target]:
    return [_target(entry, f"cgroups[{index}]", online, absent) for index, entry in enumerate(entries)]


def filled_in(machine: Machine, host: Host, entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """Pools and exempt units that the entry leaves out stay as the host has them."""
    if entry.get("workload") == "pods" and entry.get("pools") is None and (stored := pool_file.load(machine)):
        return {**entry, "pools": {pattern: str(cpus) for pattern, cpus in stored.pools.patterns.items()}}
    if entry.get("workload") == "daemons" and entry.get("exempt_units") is None:
        recorded = read_options(host.applied.options) if host.applied else {}
        spared = exempt_services(machine, host, writing.read_drop_ins(machine))
        return {**entry, "exempt_units": [*recorded.get("exempt_units", DEFAULT_EXEMPT_UNITS), *spared]}
    return entry


def tree_of(host: Host) -> Cgroups:
    host.require("cgroups", "processes", "pods")
    if host.cgroups is None:
        raise Refusal("/sys/fs/cgroup is empty, so there is no cpuset to write. Mount the cgroup file system.")
    return host.cgroups


def placed_containers(host: Host) -> dict[str, str]:
    """The ids, by cgroup, of the containers that a static CPU manager places."""
    return {each.cgroup: each.id for pod in host.pods or () for each in pod.workloads}


def decide(machine: Machine, host: Host, targets: Sequence[Target], static: bool) -> Confinement:
    """Only what must change. `static` is the CPU manager policy in force when it is applied."""
    tree, drop_ins = tree_of(host), writing.read_drop_ins(machine)
    wanted = _named(machine, tree, [target for target in targets if not target.workload])
    for target in targets:
        if target.workload == "daemons" and target.cpus:
            wanted.update(daemons.confine_daemons(machine, host, tree, target.cpus, target.exempt_units, drop_ins))
        elif target.workload == "pods" and target.cpus:
            left = _left_alone(machine, host, target, static, drop_ins)
            if target.pools:
                wanted.update(pods.pool_pods(host, target.pools, tree, left, drop_ins))
            else:
                wanted.update(pods.confine_pods(target.cpus, tree, left, drop_ins))
    texts = wanted.files if systemd.is_running(machine) or not machine.live else {}
    stale = {path: text for path, text in texts.items() if drop_ins.get(path) != text}
    return replace(wanted, cpus=pending_cpus(wanted, tree), files=stale)


def list_changes(machine: Machine, host: Host, pending: Confinement) -> list[Change]:
    tree = tree_of(host)
    cpus, mems = configured(tree), writing.read_mems(machine, tree) if pending.mems else {}
    origins = {process.pid: process.cpuset for process in host.processes or ()}
    routes = sorted({(origins[pid], path) for pid, path in pending.moves.items()})
    return [
        *files.file_changes(machine, pending.files),
        *(
            Change(CPUSET, path, str(cpus[path]) if path in cpus else None, str(to))
            for path, to in pending.cpus.items()
        ),
        *(Change(MEMS, path, str(mems[path]), str(to)) for path, to in pending.mems.items()),
        *(Change(MEMBERS, to, origin, to, label="of the daemons' cpuset") for origin, to in routes),
    ]


def _left_alone(machine: Machine, host: Host, target: Target, static: bool, drop_ins: Mapping[str, str]) -> set[str]:
    """The cgroups in pods whose cpusets are not ours to write."""
    tree = tree_of(host)
    of_containers = bool(pins.registered_writer(machine) or pins.running_writer(host))
    keep = target.keep_pinned
    whole = {
        pod.uid
        for pod in host.pods or ()
        if (keep if isinstance(keep, bool) else any(matches(each, pod.namespace, pod.name) for each in keep))
    }
    left = pins.cpusets_to_leave(host, tree, drop_ins, of_containers=of_containers, whole=whole)
    placed = [*placed_containers(host)] if static else []
    if keep is True and tree.unified:  # An update would take their GPUs. On v1 they must fit their pods.
        placed += gpus.at_risk(machine)
    return left | {path for cgroup in placed for path in (cgroup, cgroup + NESTED)}


def _named(machine: Machine, tree: Cgroups, targets: Sequence[Target]) -> Confinement:
    by_path: dict[str, Target] = {}
    for target in targets:
        path = named.find_cgroup(target.path, target.unit, tree)
        if by_path.setdefault(path, target) != target:
            raise Refusal(f"cgroups names {path} twice, with different values. Keep one entry.")
    cpus = {path: target.cpus for path, target in by_path.items() if target.cpus}
    mems = {path: target.mems for path, target in by_path.items() if target.mems}
    all_cpus = {**configured(tree), "/": tree.cpusets["/"].effective}
    result = Confinement(cpus=named.fit_to_tree(cpus, all_cpus, tree.unified, "CPUs"))
    if mems:
        current = writing.read_mems(machine, tree)
        fitted = named.fit_to_tree(mems, current, tree.unified, "memory nodes")
        result.mems = {path: nodes for path, nodes in fitted.items() if nodes != current[path]}
    if tree.unified:
        result.files.update(named.lasting_drop_ins(cpus, OWN_CPUS, writing.CPUS.setting))
        result.files.update(named.lasting_drop_ins(mems, OWN_MEMS, writing.MEMS.setting))
    return result


def _target(entry: Mapping[str, Any], name: str, online: CpuSet, absent: bool) -> Target:
    given = {key: value for key, value in entry.items() if value is not None}
    ids = {key: inputs.cpu_list(given[key], f"{name}.{key}") for key in ("cpus", "mems") if key in given}
    if sum(key in given for key in ("path", "unit", "workload")) != 1:
        raise Refusal(f"{name} does not name one cgroup. Give exactly one of path, unit and workload.")
    if absent and (others := sorted(given.keys() - {"path", "unit", "workload"})):
        raise Refusal(f"{name} sets {others[0]}, but state absent takes back all that was set. Remove it.")
    if not absent and not (ids and all(ids.values())):
        raise Refusal(
            f"{name} has no CPUs or memory nodes, and a cpuset cannot be empty. To lift it, set state: absent."
        )
    if missing := ids.get("cpus", online) - online:
        raise Refusal(f'{name}.cpus "{ids["cpus"]}" has CPU {missing}, which is not online. Choose from "{online}".')
    if "workload" in given and "mems" in ids:
        raise Refusal(f"{name} sets mems with workload, which takes only cpus. Name each cgroup by path or unit.")
    if "exempt_units" in given and given.get("workload") != "daemons":
        raise Refusal(f"{name} sets exempt_units, which only workload: daemons takes. Remove it.")
    for option in ("pools", "keep_pinned"):
        if option in given and given.get("workload") != "pods":
            raise Refusal(f"{name} sets {option}, which only workload: pods takes. Remove it.")
    keep, pools = given.get("keep_pinned", False), given.get("pools", False)
    return Target(
        path=named.normal_path(given["path"]) if "path" in given else None,
        unit=inputs.unit(given["unit"], f"{name}.unit") if "unit" in given else None,
        workload=given.get("workload"),
        cpus=ids.get("cpus"),
        mems=ids.get("mems"),
        exempt_units=inputs.units(given.get("exempt_units", DEFAULT_EXEMPT_UNITS), f"{name}.exempt_units"),
        pools=None if pools is False else _pools(ids["cpus"], pools, f"{name}.pools", online),
        keep_pinned=keep if isinstance(keep, bool) else read_patterns(keep, f"{name}.keep_pinned"),
    )


def _pools(default: CpuSet, value: object, name: str, online: CpuSet) -> Pools:
    patterns = read_pattern_map(value, name)
    for pattern, cpus in patterns.items():
        inputs.online_cpus(str(cpus), f"{name}[{quoted(pattern)}]", online)
    return Pools(default, patterns)

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cgroup_cpuset: give cgroups the wanted CPUs, and read them back."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...._core.cgroups import PLATFORM_CPUSET
from ...._core.changes import CPUSET, MEMBERS, MEMS
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Failure
from ...._host.host import Host, is_static
from ...._host.observe import observe
from ...._system import affinity, cri, files, processes, record, systemd
from ...._system.machine import Machine
from ...._system.session import Session
from ...._system.sysfs import read_possible
from ..partitions.writing import make_way
from ..pods import pins
from ..pods.confine import has_pools, refuse_out_of_reach
from ..pods.pools import Pools
from . import named, release, writing
from .confinement import OWN_WEIGHT, Confinement, allowed_by, unit_of_drop_in
from .release import Scope
from .request import Target, decide, filled_in, list_changes, placed_containers, read_targets, tree_of

NAME = "cgroup_cpuset"
CONCERN = "cpusets"
_ATTEMPTS = 4  # Processes and pods are born while we write. Each attempt finds fewer.


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    session.concern = CONCERN
    machine = session.machine
    host = _observe(machine)
    if params.get("state") == "absent":
        return _take_back(session, host, read_targets(params["cgroups"], host.topology.online, absent=True))
    targets = read_targets([filled_in(machine, host, entry) for entry in params["cgroups"]], host.topology.online)
    exempt = [unit for target in targets for unit in target.exempt_units]
    if any(target.workload == "pods" for target in targets):
        host.require("kubelet")
    for target in targets:
        if target.workload == "pods" and target.cpus and not target.pools and is_static(host):
            refuse_out_of_reach(host, target.cpus)
    for attempts_left in range(_ATTEMPTS, -1, -1):
        pending = decide(machine, host, targets, is_static(host))
        changes = list_changes(machine, host, pending)
        if changes and not attempts_left:
            left = "; ".join(f"{change.subject} is {change.before}, not {change.after}" for change in changes[:5])
            raise Failure(f"The cpusets did not stay as written: {left}. Look for another tool that writes them.")
        session.adopt(release.given_since(machine, changes, tree_of(host).unified))
        session.begin([change for change in changes if change not in session.changes])
        if not changes or session.check_mode:
            break
        with _pins_kept(machine, host, exempt):
            _apply(machine, host, pending)
        host = _observe(machine)
        _forget_ended_scopes(machine, host)
    return {"cgroups": [_read_back(host, target, session.check_mode) for target in targets]}


def undo(session: Session, host: Host, state: record.Record, scope: Scope | None = None) -> None:
    machine, tree, boot = session.machine, tree_of(host), record.boot_id(session.machine)
    drop_ins, entries = writing.read_drop_ins(machine), state.of_kind(CPUSET)
    drop_ins = {path: text for path, text in drop_ins.items() if scope is None or scope.has_file(path)}
    originals, possible = release.read_originals(entries, state, boot, tree.unified), read_possible(machine)
    if has_pools(drop_ins):  # Pods' own cpusets are not recorded, and pools may have changed no other.
        originals = {**dict.fromkeys(tree.pod_roots, NO_CPUS), **originals}
    ours = {*(CpuSet.parse(entry.ours or "") for entry in entries), *map(allowed_by, drop_ins.values())}

    def own(path: str) -> CpuSet:
        return release.own_cpus(machine, path, path in originals) if tree.unified else NO_CPUS

    if not tree.unified:
        release.refuse_offline(originals, tree)
    left = pins.cpusets_to_leave(host, tree, drop_ins, of_containers=True)
    left = {path for path in left if tree.unified or tree.cpusets[path].configured not in ours}
    left.update(placed_containers(host) if is_static(host) else ())
    wanted = release.released_cpus(originals, ours, tree, left, possible, own)
    wanted = {path: cpus for path, cpus in wanted.items() if scope is None or scope.has_cgroup(path)}
    mems = writing.read_mems(machine, tree) if state.of_kind(MEMS) else {}
    nodes = {e.target: CpuSet.parse(e.original or "") or mems["/"] for e in state.of_kind(MEMS) if e.target in mems}
    adopted = host.processes or () if state.of_kind(MEMBERS) else ()
    pending = Confinement(
        cpus=release.differing(wanted, tree, possible),
        mems={path: ids for path, ids in nodes.items() if ids != mems[path]},
        files=dict.fromkeys(drop_ins),
        moves={process.pid: "/" for process in adopted if process.cpuset == PLATFORM_CPUSET},
    )
    if not session.begin(list_changes(machine, host, pending)):
        return
    with _pins_kept(machine, host, []):
        _apply(machine, host, pending)
    if tree.unified:
        containers = placed_containers(host)
        # A unit that has stopped has no cgroup to widen, and would get our list again at its next start.
        stopped = originals.keys() - tree.cpusets.keys()
        written = {*pending.cpus, *originals}.difference(containers)
        unset = [path for path in written if path in stopped or not (originals.get(path) or own(path))]
        writing.forget_properties(machine, writing.CPUS, unset)
        writing.forget_properties(machine, writing.MEMS, (e.target for e in state.of_kind(MEMS) if not e.original))
        systemd.reload(machine)
    for entry in entries:
        if entry.original is None:
            writing.remove_legacy(machine, entry.target)


def _take_back(session: Session, host: Host, targets: Sequence[Target]) -> dict[str, object]:
    scope = Scope(targets, tree_of(host))
    undo(session, host, scope.part_of(record.load(session.machine)), scope)
    host = _observe(session.machine)
    return {"cgroups": [_read_back(host, target, predicted=False) for target in targets]}


def _observe(machine: Machine) -> Host:
    return observe(machine, api=False, interrupts=False)


def _forget_ended_scopes(machine: Machine, host: Host) -> None:
    """The watcher confines one after another, and nothing of a scope outlives it."""
    state, present = record.load(machine), tree_of(host).cpusets
    kept = {
        (kind, path): entry
        for (kind, path), entry in state.originals.items()
        if kind != CPUSET or path in present or not path.endswith(".scope")
    }
    if kept != state.originals:
        record.save(machine, replace(state, originals=kept))


def _apply(machine: Machine, host: Host, pending: Confinement) -> None:
    tree = tree_of(host)
    make_way(machine, pending.cpus)
    for path, text in pending.files.items():
        if text is None:
            files.remove_with_folder(machine, path)
        else:
            files.put(machine, path, text)
    if pending.files:
        systemd.reload(machine)
        _follow_drop_ins(machine, pending)

    def tell_runtime() -> None:
        # The runtime keeps a container's cpuset in its spec, and would write the old one back at its next update.
        containers = placed_containers(host)
        updates = {
            containers[path]: cri.Resources(cpus=cpus) for path, cpus in pending.cpus.items() if path in containers
        }
        if updates and (socket := cri.find_socket(machine, host.kubelet.runtime_endpoint if host.kubelet else None)):
            cri.update_containers(machine, socket, updates)

    if tree.unified:
        writing.forget_ended_pods(machine)
        tell_runtime()
        writing.write_unified(machine, writing.CPUS, pending.cpus)
        writing.write_unified(machine, writing.MEMS, pending.mems)
        if pending.forgotten:
            writing.forget_properties(machine, writing.CPUS, pending.forgotten)
            systemd.reload(machine)
        return
    for path in sorted(pending.cpus.keys() - tree.cpusets.keys()):
        writing.create_legacy(machine, path)
    # Exempt processes leave before their cpuset narrows, and daemons enter theirs once it has CPUs.
    writing.move_processes(machine, {pid: path for pid, path in pending.moves.items() if path == "/"})
    writing.write_legacy(machine, writing.CPUS, pending.cpus, when_wide=tell_runtime)
    writing.write_legacy(machine, writing.MEMS, pending.mems)
    writing.move_processes(machine, {pid: path for pid, path in pending.moves.items() if path != "/"})


def _follow_drop_ins(machine: Machine, pending: Confinement) -> None:
    # Even where the kernel is right: a pod may have had these CPUs from the drop-in that has just changed.
    for path, cpus in pending.overrides.items():
        writing.set_unified(machine, writing.CPUS, path, cpus)
    for path in pending.files:
        if posixpath.basename(path) == OWN_WEIGHT:
            writing.apply_weight(machine, unit_of_drop_in(path))


@contextmanager
def _pins_kept(machine: Machine, host: Host, exempt_units: list[str]) -> Iterator[None]:
    """Before Linux 6.2, a change to a cpuset erases the masks of the threads in it."""
    tree, groups = tree_of(host), host.groups(exempt_units)
    pinned = {
        tid: mask
        for process in (*groups.exempt, *groups.vms, *groups.pods)
        for mask, tids in process.masks.items()
        if process.cpuset in tree.cpusets and mask < tree.cpusets[process.cpuset].effective
        for tid in tids
    }
    yield
    for process in processes.read_processes(machine, host.topology.online) or () if pinned else ():
        for mask, tids in process.masks.items():
            for tid in tids:
                if tid in pinned and (left := pinned[tid] & mask) and left != mask:
                    affinity.set_masks(machine, [tid], left)


def _read_back(host: Host, target: Target, predicted: bool) -> dict[str, object]:
    tree = tree_of(host)
    if target.workload == "pods":
        paths = [pod.cgroup for pod in host.pods or ()]
    elif target.workload == "daemons":
        paths = [process.cpuset for process in host.groups(target.exempt_units).daemons]
    else:
        paths = [target.path or named.cgroup_of(target.unit, tree) or str(target.unit)]
    effective = CpuSet.union(tree.cpusets[path].effective for path in paths if path in tree.cpusets)
    if target.pools:
        effective = _read_pools_back(host, target.pools, predicted)
    elif target.cpus and predicted:
        effective = target.cpus
    elif target.cpus and not target.workload and effective != target.cpus:
        raise Failure(
            f'{paths[0]} was given CPUs "{target.cpus}", but the kernel gives it "{effective}". '
            "Look for a cpuset partition that has taken the rest."
        )
    return {"name": target.workload or paths[0], "effective_cpus": str(effective)}


def _read_pools_back(host: Host, pools: Pools, predicted: bool) -> CpuSet:
    """The kernel cuts a cpuset down to its parent's with no error."""
    for pod in () if predicted else host.pods or ():
        if pod.containers and pod.cpus != pools.cpus_of(pod):
            raise Failure(
                f'Pod {pod.title} was given CPUs "{pools.cpus_of(pod)}", but the kernel gives it "{pod.cpus}". '
                "Look for a cpuset partition that has taken the rest."
            )
    return CpuSet.union(map(pools.cpus_of, host.pods or ()))

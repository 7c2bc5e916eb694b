# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_affinity: pin threads to CPUs, or let them float."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...._core.cgroups import contains_pods
from ...._core.changes import MASK, Change
from ...._core.cpuset import CpuSet
from ...._core.pods import Pod
from ...._core.processes import Process
from ...._core.topology import Topology
from ...._host.host import Host
from ...._host.pods import read_pods
from ...._system.affinity import find_pids
from ...._system.cgroups import read_cgroups
from ...._system.machine import Machine
from ...._system.processes import read_processes, reread_masks
from ...._system.record import Record, boot_id
from ...._system.session import Session
from ...._system.sysfs import read_topology
from .moves import Decision, Move, Request, decide, read_request
from .restore import decide_undo
from .sweep import Sweep

_MOST_LISTED = 100
NAME = "cpu_affinity"
CONCERN = "masks"


def plan(machine: Machine, host: Host, args: Mapping[str, Any]) -> list[Change]:
    request = read_request(args, host.topology.online)
    return [move.change for move in decide(request, host, *find_pids(machine, request.names, request.users)).moves]


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    session.concern = CONCERN
    machine = session.machine
    if session.run is None:
        session.recording = False  # On its own the module needs no root, and leaves nothing behind.
    topology = read_topology(machine)
    request = read_request(params, topology.online)

    sweep = Sweep(session)
    first = (_sweep_matches if request.is_broad else _sweep_pids)(sweep, machine, topology, request)
    if missing := request.pids - {process.pid for process in first}:
        session.warnings.append(f"No running process has PID {', '.join(map(str, sorted(missing)))}.")
    elif not sweep.selected:
        session.warnings.append("The selectors match no running process.")
    reasons = Counter(sweep.unmovable.values())
    return {
        "processes": len(sweep.selected),
        "moved": sum(len(move.tids) for move in sweep.done),
        "moved_processes": _by_process(sweep.done),
        "unmovable": dict(sorted(reasons.items())),
    }


def undo(session: Session, host: Host, record: Record) -> None:
    """Call it after cpusets are undone: before Linux 6.2, a cpuset change overwrites masks."""
    machine, online = session.machine, host.topology.online
    recorded = _recorded(machine, record)
    if not recorded:
        return

    def observe() -> Sequence[Process]:
        return read_processes(machine, online, thread_names=False) or ()

    now = replace(host, cgroups=read_cgroups(machine, online), processes=tuple(observe()))
    for process in decide_undo(recorded, now)[1]:
        session.warnings.append(f"Someone else has since pinned threads of {process.title}. They keep that mask.")
    Sweep(session).run(
        now.processes or (),
        lambda processes: decide_undo(recorded, replace(now, processes=tuple(processes)))[0],
        observe,
    )


def _by_process(moves: Sequence[Move]) -> list[dict[str, object]]:
    """The name is the kernel's short one, since a command line may hold a secret."""
    by_pid: dict[int, list[Move]] = {}
    for move in moves:
        by_pid.setdefault(move.process.pid, []).append(move)
    return [
        {
            "pid": pid,
            "name": own[0].process.name,
            "threads": sum(len(move.tids) for move in own),
            "before": str(CpuSet.union(move.before for move in own)),
            "after": str(CpuSet.union(move.after for move in own)),
        }
        for pid, own in sorted(by_pid.items())[:_MOST_LISTED]
    ]


def _sweep_pids(sweep: Sweep, machine: Machine, topology: Topology, request: Request) -> Sequence[Process]:
    """The selection cannot grow, so later rounds read only its threads. Gives the processes as they were."""
    online = topology.online
    first = read_processes(machine, online, only=request.pids, thread_names=False) or ()
    host = Host("", topology, cgroups=read_cgroups(machine, online, only={process.cpuset for process in first}))
    sweep.run(
        first,
        lambda processes: decide(request, replace(host, processes=tuple(processes))),
        lambda: reread_masks(machine, online, first),
    )
    return first


def _sweep_matches(sweep: Sweep, machine: Machine, topology: Topology, request: Request) -> Sequence[Process]:
    """Processes and pods that match may be born meanwhile, so each round reads the whole host."""
    online = topology.online

    def observe() -> Sequence[Process]:
        return read_processes(machine, online) or ()

    def decide_on(processes: Sequence[Process]) -> Decision:
        host = Host("", topology, cgroups=read_cgroups(machine, online), processes=tuple(processes))
        host = replace(host, pods=_read_pods(machine, host, request))
        return decide(request, host, *find_pids(machine, request.names, request.users), origins=first)

    first = observe()
    sweep.run(first, decide_on, observe)
    return first


def _recorded(machine: Machine, record: Record) -> list[Change]:
    boot = boot_id(machine)
    return [Change(MASK, each.target, each.original, each.ours) for each in record.of_kind(MASK) if each.boot == boot]


def _read_pods(machine: Machine, host: Host, request: Request) -> tuple[Pod, ...]:
    """Only where the request can reach into one."""
    spares_exclusive = any((request.names, request.users, request.units, request.cgroups))
    in_pods = (contains_pods(process.cpuset) or contains_pods(process.cgroup) for process in host.processes or ())
    if host.cgroups is None or not (request.inherited or spares_exclusive) or not any(in_pods):
        return ()
    if not spares_exclusive:
        return read_pods(machine, host.cgroups, None)
    from ...._host.kubelet.locate import read_kubelet  # Only its checkpoint says which CPUs are exclusive.

    return read_pods(machine, host.cgroups, read_kubelet(machine, host.processes))

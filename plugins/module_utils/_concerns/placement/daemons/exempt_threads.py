# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An exempt unit keeps its poll threads and the CPUs that it chose. Its other threads run on the platform CPUs.

Its cpuset must stay wide, or it could not pin a thread. So the rest is placed by thread masks.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.masks import EXITED, cpuset_of
from ...._core.process_groups import ProcessGroups
from ...._core.processes import Process
from ...._core.tuning import UnitCpus
from ...._core.wording import some
from ...._host.host import Host
from ...._system import processes, systemd
from ...._system.session import Session
from ...._system.unit_cpus import read_unit_cpus
from ..masks import module as masks
from ..masks.moves import Decision, Move
from ..masks.sweep import Sweep
from .own_cpus import asked_by
from .pins import is_unpinned


def find_moves(
    host: Host, exempt: Collection[str], units: Sequence[UnitCpus], platform: CpuSet, earlier: CpuSet = NO_CPUS
) -> list[Move]:
    """`earlier` is the platform's last list, which threads may still have from us."""
    moves = []
    for process in maskable(host, host.groups(exempt)):
        own, polling = asked_by(process, units), {thread.tid for thread in process.poll_threads}
        wanted = own or platform
        after = wanted & (cpuset_of(process, host.cgroups) or host.topology.online)
        for mask, tids in process.masks.items():
            is_loose = (mask == earlier and not own) or (mask - platform and is_unpinned(mask, process, host))
            free = tuple(tid for tid in tids if tid not in polling)
            if is_loose and free and after and after != mask and not (own and mask <= own):
                moves.append(Move(process, free, mask, after, wanted))
    return moves


def maskable(host: Host, groups: ProcessGroups) -> Iterator[Process]:
    """The exempt processes, but for those whose mask a container or a VM would inherit."""
    if not groups.exempt:
        return
    helpers, starters = {process.pid for process in groups.vm_helpers}, container_starters(host, groups)
    for process in groups.exempt:
        if process.pid != 1 and process.pid not in helpers and not starters.intersection(process.host_units[-1:]):
            yield process


def container_starters(host: Host, groups: ProcessGroups) -> set[str]:
    """The units that start containers."""
    running = (*groups.pods, *(process for process in groups.exempt if process.is_runtime))
    kubelet = [host.kubelet.unit] if host.kubelet else []
    return {*systemd.RUNTIME_UNITS, *kubelet, *(unit for process in running for unit in process.host_units[-1:])}


def place(session: Session, host: Host, exempt: Collection[str], platform: CpuSet, earlier: CpuSet) -> None:
    session.concern = masks.CONCERN  # It puts every recorded mask back.
    machine, sweep = session.machine, Sweep(session)
    units = read_unit_cpus(machine)

    def decide(found: Sequence[Process]) -> Decision:
        return Decision(moves=find_moves(replace(host, processes=tuple(found)), exempt, units, platform, earlier))

    sweep.run(host.processes or (), decide, lambda: processes.read_processes(machine, host.topology.online) or ())
    if stuck := [f"{tid} ({reason})" for tid, reason in sweep.unmovable.items() if reason != EXITED]:
        session.warnings.append(f"Some threads of exempt units could not be put on CPUs {platform}: {some(stuck)}.")


def free(session: Session, host: Host, exempt: Collection[str], platform: CpuSet) -> None:
    """A unit that started under our drop-in has its mask with no entry in the record."""
    machine, online = session.machine, host.topology.online
    units = read_unit_cpus(machine)

    def decide(found: Sequence[Process]) -> Decision:
        now = replace(host, processes=tuple(found))
        moves = []
        for process in maskable(now, now.groups(exempt)):
            cpuset, polling = cpuset_of(process, host.cgroups) or online, {each.tid for each in process.poll_threads}
            tids = tuple(tid for tid in process.masks.get(platform, ()) if tid not in polling)
            if tids and platform < cpuset and not asked_by(process, units):
                moves.append(Move(process, tids, platform, cpuset, None))
        return Decision(moves=moves)

    Sweep(session).run(host.processes or (), decide, lambda: processes.read_processes(machine, online) or ())

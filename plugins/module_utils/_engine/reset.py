# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_split_state's job when absent: undo every recorded change, and leave nothing of ours behind."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .._concerns.cpusets import module as cpuset
from .._concerns.cpusets.request import is_static
from .._concerns.irqs import module as irq
from .._concerns.kubelet import module as reserved
from .._concerns.kubelet.planning.plan import KubeletPlan
from .._concerns.masks import module as affinity
from .._concerns.observe import observe
from .._concerns.quota import module as quota
from .._core.errors import SplitError
from .._core.host import Host
from .._core.resolve import complete_options
from .._core.steps import Step, read_consents, require_consent
from .._system import files, lock, record, systemd
from .._system.session import Session
from . import boot_service
from .results import describe_host, describe_step

_MODULE = "cpu_split_state"
_Undo = Callable[[Session, Host, record.Record], None]


def _remove_service(session: Session, _host: Host, _state: record.Record) -> None:
    if session.begin(boot_service.removal_changes(session.machine)):
        boot_service.remove(session.machine)


# After the kubelet, whose start resets cpusets; masks after cpusets, which erase them before Linux 6.2.
_LIVE_UNDOS: tuple[tuple[str, str, _Undo], ...] = (
    ("undo-service", "Remove the boot service", _remove_service),
    ("undo-cpusets", "Put cpusets back", cpuset.undo),
    ("undo-masks", "Put thread masks back", affinity.undo),
    ("undo-quota", "Put CFS quota back", quota.undo),
    ("undo-irqs", "Put IRQs back", irq.undo),
)


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    machine = session.machine
    allow = read_consents(params.get("allow"))
    stamp, state, host = lock.stamp(machine), record.load(machine), observe(machine)
    kubelet = reserved.plan_undo(machine, host, state)
    steps = _preview(session, host, state, kubelet)
    if session.check_mode:
        session.begin([change for step in steps for change in step.changes])
    elif steps or machine.exists(record.PATH):
        require_consent(kubelet.needs, allow, "allow", kubelet.affected_pods)
        session.lock()
        if kubelet.pending:
            _undo_kubelet(session, host, kubelet.settings.cpu_policy == "static", allow)
        session.recording = False
        # The kubelet's undo has dropped its own entries, which quota's undo goes by, and may have added cpusets.
        state = replace(state, originals={**record.load(machine).originals, **state.originals})
        for _stage, _summary, undo in _LIVE_UNDOS:
            undo(session, observe(machine, api=undo is quota.undo), state)
        # Last, so that an interrupted reset can be run again.
        files.remove_with_folder(machine, record.PATH)
        lock.remove(machine)
    return {
        "steps": [describe_step(step) for step in steps],
        "previous": complete_options(state.previous) if state.previous else None,
        "host": describe_host(machine, host) if session.check_mode else None,
        "stamp": stamp,
    }


def _preview(session: Session, host: Host, state: record.Record, kubelet: KubeletPlan) -> list[Step]:
    steps = []
    if kubelet.pending:
        summary = "Put the kubelet's settings back"
        steps.append(Step("undo-kubelet", _MODULE, summary, {}, kubelet.needs, kubelet.affected_pods, kubelet.changes))
    for stage, summary, undo in _LIVE_UNDOS:
        trial = Session(session.machine, check_mode=True)
        undo(trial, host, state)
        if trial.changes:
            steps.append(Step(stage, _MODULE, summary, changes=tuple(trial.changes)))
        if session.check_mode:
            session.warnings += trial.warnings
    return steps


def _undo_kubelet(session: Session, host: Host, to_static: bool, allow: tuple[str, ...]) -> None:
    machine = session.machine
    open_to_all = {"cgroups": [{"workload": "pods", "cpus": str(host.topology.online)}]}
    try:
        if to_static and not is_static(host):
            cpuset.run(session, open_to_all)
        reserved.undo(session, host, record.load(machine), allow)
    except SplitError:
        session.unlock()
        systemd.reapply_split(machine)
        raise
    if is_static(host) and not to_static:
        cpuset.run(session, open_to_all)  # Containers keep the narrow cpusets that the CPU manager gave them.

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cfs_quota: lift or restore the CFS quota of running pods, each through whatever owns its cgroup."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..._core import inputs
from ..._core.changes import QUOTA, SETTING
from ..._core.errors import Failure, Refusal
from ..._core.pods import Bandwidth, Pod
from ..._core.steps import read_consents
from ..._host.host import Host
from ..._host.observe import observe
from ..._system import gpus, record
from ..._system.bandwidth import Quota
from ..._system.machine import Machine
from ..._system.session import Session
from .levels import (
    ENFORCED,
    LIFTED,
    Evidence,
    Level,
    QuotaPlan,
    Selector,
    Update,
    enforce,
    lift,
    read_selector,
    restored,
)

NAME = "cfs_quota"
CONCERN = "quota"


def plan(machine: Machine, host: Host, args: Mapping[str, Any], *, spare_gpus: bool = False) -> QuotaPlan:
    levels = read_selector(args).levels(host.pods or ())
    levels = _without_gpus(machine, levels) if spare_gpus else levels
    if _state(args) == LIFTED:
        return lift(levels)
    return enforce(levels, _evidence(machine, host, record.load(machine)))


def run(session: Session, params: Mapping[str, Any], *, spare_gpus: bool = False) -> dict[str, object]:
    session.concern = CONCERN
    machine, state, selector = session.machine, _state(params), read_selector(params)
    read_consents(params.get("allow"))  # The session applies it.
    host = observe(machine, api=state == ENFORCED, interrupts=False)
    if host.pods is None:
        cause = host.gaps.get("pods") or host.gaps.get("cgroups") or "there is no cgroup tree"
        raise Refusal(f"This host's pods cannot be read: {cause.rstrip('.')}. Check /sys/fs/cgroup.")
    if selector.exclusive_cpus is not None and host.pods and host.kubelet is None:
        cause = host.gaps.get("kubelet") or "no kubelet was found"
        raise Refusal(f"exclusive_cpus needs the kubelet's checkpoint: {cause.rstrip('.')}. Use another selector.")
    levels = selector.levels(host.pods)
    levels = _without_gpus(machine, levels) if spare_gpus else levels
    if not levels and (selector.names or selector.namespaces):
        session.warnings.append("No running pod matches the selectors.")
    if state == LIFTED:
        planned = lift(levels)
    else:  # Whoever asks for this has reason to think that quotas are missing.
        planned = enforce(levels, replace(_evidence(machine, host, record.load(machine)), was_off=True))
    _apply(session, host, planned.updates)
    pods = {level.pod.cgroup: level.pod for level in levels}
    quotas = {update.level.cgroup: update.quota for update in planned.updates}
    return {
        "pods": [_report(pod, quotas) for pod in pods.values()],
        "affected_pods": [asdict(pod) for pod in planned.affected_pods],
    }


def undo(session: Session, host: Host, state: record.Record) -> None:
    """Restore what was recorded, and give a quota to pods that started while we had it turned off."""
    entries = _entries(session.machine, state)
    evidence = _evidence(session.machine, host, state)
    updates, newer = [], []
    for level in Selector().levels(host.pods or ()):
        entry = entries.get(level.cgroup)
        if entry is None:
            newer.append(level)
        elif level.quota.matches(Quota.parse(entry.ours)):
            updates.append(Update(level, restored(level, Quota.parse(entry.original), evidence)))
        elif not level.quota.matches(Quota.parse(entry.original)):
            session.warnings.append(f"The quota of {level.title} has since been set to {level.quota}, and is left so.")
    if _is_on_again(host, state):
        planned = enforce(newer, evidence)
        updates += [update for update in planned.updates if not update.level.quota.limited]
        session.warnings += [f"Pod {pod} has no CFS quota." for pod in planned.affected_pods]
    _apply(session, host, [update for update in updates if not update.quota.matches(update.level.quota)])


def _without_gpus(machine: Machine, levels: Iterable[Level]) -> list[Level]:
    """Leave out the containers that an update would cost their GPUs."""
    scopes = gpus.at_risk(machine)
    return [level for level in levels if level.cgroup not in scopes]


def _state(args: Mapping[str, Any]) -> str:
    return inputs.choice(args.get("state") or LIFTED, "state", (LIFTED, ENFORCED))


def _entries(machine: Machine, state: record.Record) -> dict[str, record.Original]:
    boot = record.boot_id(machine)
    return {entry.target: entry for entry in state.of_kind(QUOTA) if entry.boot == boot}


def _declared(state: record.Record) -> object:
    return state.kept[CONCERN].options.get("cfs_quota") if CONCERN in state.kept else None


def _evidence(machine: Machine, host: Host, state: record.Record) -> Evidence:
    return Evidence(
        host.kubelet,
        {spec.uid: spec for spec in host.pod_specs},
        {cgroup: Quota.parse(entry.original) for cgroup, entry in _entries(machine, state).items()},
        was_off=_declared(state) == "disabled" or bool(host.kubelet and not host.kubelet.settings.cfs_quota),
    )


def _is_on_again(host: Host, state: record.Record) -> bool:
    """Whether we kept quotas from new pods, and the kubelet, once its own settings are undone, does not."""
    setting = state.originals.get((SETTING, "cpuCFSQuota"))
    if setting:
        return setting.original != "false"
    turned_off = _declared(state) in ("disabled", "exclusive_exempt")
    return turned_off and host.kubelet is not None and host.kubelet.settings.cfs_quota


def _apply(session: Session, host: Host, updates: Sequence[Update]) -> None:
    if not session.begin([update.change for update in updates]):
        return
    from .writing import write_quotas  # Every plan compiles this file, and needs no gRPC.

    outcome = write_quotas(session.machine, host.kubelet, updates)
    session.warnings += outcome.warnings
    session.retract([update.change for update in (*outcome.gone, *outcome.missed)])
    if outcome.missed:
        first = outcome.missed[0]
        causes = " ".join(outcome.errors) or "Something else wrote it back: check what else manages these cgroups."
        raise Failure(
            f"{len(outcome.missed)} of {len(updates)} quotas were not set; that of {first.level.title} is not "
            f"{first.quota}. {causes}"
        )


def _report(pod: Pod, quotas: Mapping[str, Quota]) -> dict[str, object]:
    def figures(cgroup: str, bandwidth: Bandwidth) -> dict[str, object]:
        quota = quotas.get(cgroup, Quota.of(bandwidth))
        return {
            "cpu_limit": quota.quota_us / quota.period_us if quota.quota_us else None,
            "periods": bandwidth.periods,
            "throttled_periods": bandwidth.throttled_periods,
            "throttled_seconds": bandwidth.throttled_us / 1e6,
        }

    containers = [{"name": each.name or each.id, **figures(each.cgroup, each.bandwidth)} for each in pod.workloads]
    identity = {"namespace": pod.namespace, "name": pod.name, "qos_class": pod.qos}
    return {**identity, **figures(pod.cgroup, pod.bandwidth), "containers": containers}

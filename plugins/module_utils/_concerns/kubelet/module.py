# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""kubelet_reserved: the kubelet's reservations and policies.

Most runs find nothing to do, so what plans and makes a change is imported only when there is one.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..._core import inputs
from ..._core.changes import FILE
from ..._core.errors import Refusal, quoted
from ..._core.steps import read_consents, require_consent
from ..._host.distributions.registry import BY_NAME
from ..._host.host import Host
from ..._host.kubelet import locate
from ..._host.kubelet.checkpoints import invalid_checkpoints
from ..._host.kubelet.fields import MANAGED
from ..._host.kubelet.merge import differences
from ..._host.kubelet.service import DEFAULT_TIMEOUT, TIMEOUT
from ..._host.kubelet.state import Kubelet, Paths
from ..._host.pages.counts import Counts
from ..._host.pages.offered import with_pages
from ..._host.pages.originals import originals
from ..._system import gpus
from ..._system.machine import Machine
from ..._system.record import Record
from ..._system.session import Session
from .changing import preflight
from .planning.plan import CHECKPOINT, KubeletPlan
from .planning.planned_allocatable import explained
from .planning.request import read_request, read_timeout, wanted_fields

NAME = "kubelet_reserved"
CONCERN = "kubelet"
_SPLIT_FIELDS = frozenset((*MANAGED, "kubeReserved", "evictionHard"))


def plan(machine: Machine, host: Host, args: Mapping[str, Any], pages: Counts | None = None) -> KubeletPlan:
    """`pages` are the counts of huge pages that will have been set by then."""
    request = read_request(args)
    host, counted = with_pages(machine, host, pages or {}) if args.get("offer_hugepages") else (host, None)
    kubelet = _kubelet(machine, host)
    settings = kubelet.configured
    if not (
        wanted_fields(request, settings, host.topology, host.memory)
        or _SPLIT_FIELDS.intersection(differences(kubelet.settings, settings))
        or request.fields.intersection(kubelet.unconfirmed)
        or invalid_checkpoints(settings, kubelet, host.topology, host.memory)
        or machine.exists(locate.JOURNAL)
        or counted is not None
    ):
        return KubeletPlan(kubelet, settings, staged=not kubelet.initialised or (machine.live and not kubelet.pid))

    from .planning import change as planning

    return _checked(machine, planning.plan_request(machine, host, kubelet, request, counted))


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    from ..._host.observe import observe

    machine = session.machine
    allow = read_consents(params.get("allow"))
    timeout = DEFAULT_TIMEOUT if params.get("timeout") is None else read_timeout(params["timeout"], "timeout")
    paths = _paths(params)
    if machine.exists(locate.JOURNAL):
        session.lock()  # Its change may still be under way, and then the host is not worth reading.
    host = observe(machine, interrupts=False)
    if paths:
        host = replace(host, kubelet=locate.read_kubelet(machine, host.processes, paths))
    planned = plan(machine, host, params)
    _apply(session, host, planned, allow, timeout)
    offered = explained(planned.settings, host.topology, host.memory) if host.memory else None
    return {
        "distribution": planned.kubelet.distribution,
        "staged": planned.staged,
        "restarted": planned.restarts,
        "needs": list(planned.needs),
        "affected_pods": [vars(pod) for pod in planned.affected_pods],
        "cleared_checkpoints": [change.target for change in planned.of_kind(CHECKPOINT)],
        "allocatable": offered and offered.as_figures(),
        "allocatable_terms": [vars(term) for term in offered.terms] if offered else [],
    }


def plan_undo(machine: Machine, host: Host, record: Record) -> KubeletPlan:
    from .planning import change as planning
    from .planning.edit import shown_changes
    from .planning.undo import without_ours

    interrupted = machine.exists(locate.JOURNAL)
    pages = originals(machine, record)
    host, counted = with_pages(machine, host, pages) if pages else (host, None)
    if not interrupted and not record.of_concern(CONCERN, FILE) and counted is None:
        kubelet = host.kubelet or locate.expected_kubelet(machine)
        return KubeletPlan(kubelet, kubelet.configured)
    base = planning.Baseline(machine, _kubelet(machine, host))
    record = base.interrupted.old_record(record) if base.interrupted else record
    undone = {each.target: without_ours(base.machine, base.kubelet, each) for each in record.of_concern(CONCERN, FILE)}
    texts = {path: text for path, (text, _) in undone.items()}
    warnings = tuple(warning for _, warnings in undone.values() for warning in warnings)
    kubelet = base.kubelet
    lost_its_unit = kubelet.pid and preflight.has_no_unit(machine, kubelet)
    if not (lost_its_unit or BY_NAME[kubelet.distribution].why_read_only(kubelet)):
        return _checked(
            machine, replace(planning.plan_files(machine, host, base, texts, counted=counted), warnings=warnings)
        )
    # The host has been laid out anew since our change. That is no reason to keep our edits.
    changes = (*shown_changes(base.machine, texts, (), ()), *planning.recovery_changes(base))
    advice = (
        "The kubelet's files were put back, but it was not restarted: it no longer runs as it did when they were "
        "edited. If it still reads them, stop it, remove its CPU and memory checkpoints, and start it."
    )
    return KubeletPlan(kubelet, kubelet.configured, True, changes, warnings=(*warnings, advice))


def undo(session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
    timeout = read_timeout((record.applied.options if record.applied else {}).get(TIMEOUT, DEFAULT_TIMEOUT), TIMEOUT)
    _apply(session, host, plan_undo(session.machine, host, record), allow, timeout)


def _checked(machine: Machine, planned: KubeletPlan) -> KubeletPlan:
    if planned.restarts:
        preflight.check_restart(machine, planned.kubelet)
    return planned


def _kubelet(machine: Machine, host: Host) -> Kubelet:
    """A kubelet that could not be read is not an absent one: reading it again raises the reason."""
    return host.kubelet or locate.read_kubelet(machine, host.processes) or locate.expected_kubelet(machine)


def _apply(session: Session, host: Host, planned: KubeletPlan, allow: Collection[str], timeout: float) -> None:
    if not session.check_mode:
        require_consent(planned.needs, allow, "coresplit_allow" if session.run else "allow", planned.affected_pods)
        if planned.restarts and not session.may_fail_pods:
            gpus.refuse_loss(session.machine, (), reloads=True)
    session.concern = CONCERN
    session.warnings += planned.warnings
    if planned.pending:
        from .changing import transaction

        transaction.apply(session, host, planned, timeout)


def _paths(params: Mapping[str, Any]) -> Paths | None:
    for name in ("config_file", "environment_file"):
        path = params.get(name)
        if path is not None and not (path.startswith("/") and path.isprintable()):
            raise Refusal(f"{name} {quoted(path)} is not an absolute path. Give the whole path on the host.")
    service = None if params.get("service") is None else inputs.unit(params["service"], "service")
    paths = Paths(service, params.get("config_file"), params.get("environment_file"))
    return None if paths == Paths() else paths

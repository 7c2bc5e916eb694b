# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about what the kubelet keeps back from the scheduler."""

from __future__ import annotations

from ...._core.findings import ERROR, WARNING, Problem, Unchecked, check
from ...._core.quantity import KI, cores, format_bytes
from ...._core.steps import POD_DISRUPTION, WILL_NOT_FIT
from ...._core.wording import counted
from ...._host.audit_context import AuditContext
from ...._host.evidence import setting_lines
from ...._host.kubelet.allocatable import reserved_cpus, reserved_millicores
from ...._host.kubelet.state import RESERVATIONS, Kubelet
from ... import remedies


@check("cpu-not-reserved", ERROR, "kubelet")
def cpu_not_reserved(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet does not reserve all the platform, vswitch and isolated CPUs, so it offers them to pods."""
    context.require_settings("reservedSystemCPUs")
    settings, wanted = kubelet.settings, context.layout.reserved
    if settings.reserved_cpus or context.is_static:
        reserved = reserved_cpus(settings, context.host.topology)
        enough, amount = wanted <= reserved, f"CPUs {reserved}" if reserved else "no CPU"
    else:
        millicores = reserved_millicores(settings)
        enough, amount = millicores >= 1000 * len(wanted), f"{cores(millicores) or 'no'} CPUs"
    if enough:
        return None
    evidence = setting_lines(settings, "reservedSystemCPUs", *([] if settings.reserved_cpus else RESERVATIONS))
    if context.current and context.planned:
        now, right = cores(context.current.millicores), cores(context.planned.millicores)
        evidence.append(f"Allocatable is {now} CPUs, and should be {right}")
    message = f"The kubelet reserves {amount}, but {counted(len(wanted), 'CPU')} ({wanted}) must be kept from pods."
    return Problem(message, evidence, remedies.kubelet_fix(context))


@check("memory-not-reserved", ERROR, "kubelet")
def memory_not_reserved(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet reserves less than the platform memory, so pods can starve the host's daemons."""
    wanted, reserved = context.declaration.total_memory, kubelet.settings.reserved_memory
    if wanted is None:
        context.require("memory")
    if wanted is None or reserved >= wanted:
        return None
    context.require_settings(*RESERVATIONS)
    evidence = setting_lines(kubelet.settings, *RESERVATIONS)
    if context.current and context.planned:
        now, right = context.current.memory // KI, context.planned.memory // KI
        evidence.append(f"Allocatable memory is {now}Ki, and should be {right}Ki")
    return Problem(
        f"The kubelet reserves {format_bytes(reserved) if reserved else 'no'} memory, "
        f"but the platform needs {format_bytes(wanted)}.",
        evidence,
        remedies.kubelet_fix(context),
    )


@check("pods-will-not-fit", WARNING, "kubelet", "memory")
def pods_will_not_fit(context: AuditContext, *_: object) -> Problem | None:
    """The right reservation lowers Allocatable, and some running pods do not fit in what is left. The
    kubelet fails such pods when it restarts."""
    context.require_settings("reservedSystemCPUs", *RESERVATIONS)
    current, planned, pods = context.current, context.planned, context.will_not_fit
    if current is None or planned is None:
        raise Unchecked("Allocatable is not known")
    if not pods:
        if planned.is_below(current):
            context.require("pods")
            if any(None in (spec.millicores, spec.memory) for spec in context.host.pod_specs):
                raise Unchecked("without the API server, some pods' requests are not known")
        return None
    allow = f"coresplit_allow=kubelet_restart,{POD_DISRUPTION}"
    is_sure = all(pod.reason == WILL_NOT_FIT for pod in pods)
    return Problem(
        f"{counted(len(pods), 'running pod')} {'will' if is_sure else 'may'} not fit in the planned Allocatable of "
        f"{cores(planned.millicores)} CPUs and {planned.memory // KI}Ki.",
        [str(pod) for pod in pods],
        "# Move these pods or lower their requests first. To go ahead and let them fail:\n"
        f"#   ansible-playbook coresplit.aio.converge -e {allow} --limit=HOST\n"
        "# To see the plan:\n" + remedies.converge(context, "kubelet", "--check", "--diff"),
    )

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about what the kubelet keeps back from the scheduler."""

from __future__ import annotations

from ..allocatable import reserved_millicores
from ..cpuset import CpuSet
from ..kubelet.state import RESERVATIONS, Kubelet, Settings
from ..quantity import KI, cores, format_bytes
from ..steps import POD_DISRUPTION
from ..topology import Topology
from ..wording import counted
from . import remedies
from .evidence import setting_lines
from .registry import ERROR, WARNING, Problem, Unchecked, check
from .situation import Situation


@check("cpu-not-reserved", ERROR, "kubelet")
def cpu_not_reserved(situation: Situation, kubelet: Kubelet) -> Problem | None:
    """The kubelet does not reserve all the platform, vswitch and isolated CPUs, so it offers them to pods."""
    situation.require_settings("reservedSystemCPUs")
    settings, wanted = kubelet.settings, situation.layout.reserved
    if settings.reserved_cpus or situation.is_static:
        reserved = reserved_cpus(settings, situation.host.topology)
        enough, amount = wanted <= reserved, f"CPUs {reserved}" if reserved else "no CPU"
    else:
        millicores = reserved_millicores(settings)
        enough, amount = millicores >= 1000 * len(wanted), f"{cores(millicores) or 'no'} CPUs"
    if enough:
        return None
    evidence = setting_lines(settings, "reservedSystemCPUs", *([] if settings.reserved_cpus else RESERVATIONS))
    if situation.current and situation.planned:
        now, right = cores(situation.current.millicores), cores(situation.planned.millicores)
        evidence.append(f"Allocatable is {now} CPUs, and should be {right}")
    message = f"The kubelet reserves {amount}, but {counted(len(wanted), 'CPU')} ({wanted}) must be kept from pods."
    return Problem(message, evidence, remedies.kubelet_fix(situation))


@check("memory-not-reserved", ERROR, "kubelet")
def memory_not_reserved(situation: Situation, kubelet: Kubelet) -> Problem | None:
    """The kubelet reserves less than the platform memory, so pods can starve the host's daemons."""
    wanted, reserved = situation.declaration.total_memory, kubelet.settings.reserved_memory
    if wanted is None:
        situation.require("memory")
    if wanted is None or reserved >= wanted:
        return None
    situation.require_settings(*RESERVATIONS)
    evidence = setting_lines(kubelet.settings, *RESERVATIONS)
    if situation.current and situation.planned:
        now, right = situation.current.memory // KI, situation.planned.memory // KI
        evidence.append(f"Allocatable memory is {now}Ki, and should be {right}Ki")
    return Problem(
        f"The kubelet reserves {format_bytes(reserved) if reserved else 'no'} memory, "
        f"but the platform needs {format_bytes(wanted)}.",
        evidence,
        remedies.kubelet_fix(situation),
    )


@check("pods-will-not-fit", WARNING, "kubelet", "memory")
def pods_will_not_fit(situation: Situation, *_: object) -> Problem | None:
    """The right reservation lowers Allocatable, and some running pods do not fit in what is left. The
    kubelet fails such pods when it restarts."""
    situation.require_settings("reservedSystemCPUs", *RESERVATIONS)
    current, planned, pods = situation.current, situation.planned, situation.will_not_fit
    if current is None or planned is None:
        raise Unchecked("Allocatable is not known")
    if not pods:
        if planned.is_below(current):
            situation.require("pods")
            if any(None in (spec.millicores, spec.memory) for spec in situation.host.pod_specs):
                raise Unchecked("without the API server, some pods' requests are not known")
        return None
    allow = f"coresplit_allow=kubelet_restart,{POD_DISRUPTION}"
    return Problem(
        f"{counted(len(pods), 'running pod')} may not fit in the planned Allocatable of "
        f"{cores(planned.millicores)} CPUs and {planned.memory // KI}Ki.",
        [str(pod) for pod in pods],
        "# Move these pods or lower their requests first. To go ahead and let them fail:\n"
        f"#   ansible-playbook coresplit.aio.converge -e {allow} --limit=HOST\n"
        "# To see the plan:\n" + remedies.converge(situation, "kubelet", "--check", "--diff"),
    )


def reserved_cpus(settings: Settings, topology: Topology) -> CpuSet:
    """Given only an amount, the `static` policy takes the lowest cores."""
    in_order = [cpu for core in topology.cores for cpu in core.cpus]
    return settings.reserved_cpus or CpuSet(in_order[: -(-reserved_millicores(settings) // 1000)])

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What makes Allocatable misleading: CPUs that have gone, and memory with no guard."""

from __future__ import annotations

from ...._core.cpuset import NO_CPUS
from ...._core.findings import INFO, WARNING, Problem, Unchecked, check
from ...._core.quantity import KI, cores, format_bytes
from ...._core.wording import counted
from ...._host.audit_context import AuditContext
from ...._host.distributions.registry import distribution_of
from ...._host.distributions.shell import word
from ...._host.evidence import setting_lines
from ...._host.host import KUBELET_CONFIG
from ...._host.kubelet.allocatable import (
    MEMORY_SIGNAL,
    NO_EVICTION,
    allocatable,
    evicts_for_memory,
    reported,
    reported_pages,
)
from ...._host.kubelet.state import Kubelet

_THRESHOLDS = ("evictionHard", "evictionSoft")


@check("cpu-offline", WARNING, by_hand=True)
def cpu_offline(context: AuditContext) -> Problem | None:
    """A CPU is offline, but the Node still offers it to pods, or it was online when the split was made. It is info
    where neither is so, as on a host that boots with SMT off."""
    host = context.host
    if not (offline := host.topology.present - host.topology.online):
        return None
    evidence = [f"/sys/devices/system/cpu/online is {host.topology.online}, of {host.topology.present}"]
    lost = offline & host.applied.online if host.applied else NO_CPUS
    if lost:
        evidence.append(f"CPUs {lost} were online at the last converge")
    offered = reported(host.node)
    left = allocatable(host.kubelet.settings, host.topology, host.memory) if host.kubelet and host.memory else None
    if offered and left and offered.millicores > left.millicores:
        evidence.append(f"The Node offers {cores(offered.millicores)} CPUs, and pods have {cores(left.millicores)}")
    message = f"{counted(len(offline), 'CPU')} ({offline}) {'is' if len(offline) == 1 else 'are'} offline."
    if len(evidence) == 1:
        return Problem(message, evidence, "# Nothing counts on them, so nothing needs mending.", INFO)
    fix = "# If that is meant, converge, and restart the kubelet so that it counts again. Otherwise, on the host:\n"
    return Problem(message, evidence, f"{fix}chcpu --enable {lost or offline}")


@check("allocatable-differs", WARNING, "kubelet", by_hand=True)
def allocatable_differs(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The Node offers other amounts of CPU, memory or huge pages than the host has left for pods. A kubelet counts
    them only as it starts. Where huge pages are declared, `converge` restarts it for them."""
    host, offered = context.host, reported(context.host.node)
    if not (host.node and host.memory and offered and kubelet.pid):
        return None
    context.require_whole(KUBELET_CONFIG)
    left, evidence = allocatable(kubelet.settings, host.topology, host.memory), []
    if offered.millicores != left.millicores:
        evidence.append(f"The Node offers {cores(offered.millicores)} CPUs, and pods have {cores(left.millicores)}")
    if offered.memory // KI != left.memory // KI:
        evidence.append(f"The Node offers {offered.memory // KI}Ki of memory, and pods have {left.memory // KI}Ki")
    for size, listed in sorted(reported_pages(host.node, host.memory.page_totals).items()):
        if listed != (pages := host.memory.page_totals[size]):
            evidence.append(f"The Node offers {listed} huge pages of {format_bytes(size)}, and the host has {pages}")
    if not evidence:
        return None
    return Problem(
        "The Node's Allocatable is not what the host has left for pods.",
        evidence,
        "# A kubelet that has just started updates the Node within a minute. Otherwise have it count again.\n"
        "# On the host, once no finding says that the kubelet will not start or that pods will not fit:\n"
        + (distribution_of(host).restart_fix() or f"systemctl restart {word(kubelet.unit)}"),
    )


@check("no-memory-eviction", WARNING, "kubelet", by_hand=True)
def no_memory_eviction(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet has no eviction threshold for memory, so when that runs out, the kernel kills processes with no
    regard for pod priority. Setting any other hard threshold drops the default, and so does having no `--config`."""
    context.require_settings("evictionHard")
    settings = kubelet.settings
    if kubelet.version is None and kubelet.sources and kubelet.eviction_depends_on_version:
        raise Unchecked("the kubelet's version is unknown, and without --config only old ones have default thresholds")
    if evicts_for_memory(settings):
        return None
    return Problem(
        NO_EVICTION,
        setting_lines(settings, *_THRESHOLDS),
        f"# Add {MEMORY_SIGNAL}: 100Mi, or more, to the kubelet's evictionHard, and keep its other keys.\n"
        "# Allocatable drops by that much at its next restart.",
    )

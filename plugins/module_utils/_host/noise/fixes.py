# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What to do about each kind of disturbance."""

from __future__ import annotations

import json
import re
import shlex

from ..._core.cgroups import UNIT_TYPES
from ..audit_context import AuditContext
from ..irqs.model import Irq
from .owners import KERNEL, KERNEL_THREAD, POD, Dedicated, Party
from .threads import Activity

SCHEDULING = "the scheduler"  # The purpose of an IPI that wakes a task, or has a CPU choose one again.
TRACE = "It needs coresplit_measure_trace: true and the consent tracing."
_CONVERGE = "Run coresplit.aio.converge"
_QUIET = f"{_CONVERGE} with coresplit_quiet_kernel: true"
_UNWATCHED = f"{_QUIET}, which takes the lockup detector off this CPU."
NMI = f"Stop any perf session here. {_UNWATCHED}"
# By the start of a kernel thread's name.
_KERNEL_THREADS = {
    "ksoftirqd/|ktimers/": "It runs softirqs. Move the device IRQs and packet steering that raise them off this CPU.",
    "irq/|napi/": "It serves a device, and follows its IRQ. Give the device other CPUs in coresplit_irq_devices.",
    "migration/": "It moves tasks to and from this CPU. Keep other tasks off, and pin each of the owner's threads.",
    "kcompactd": f"It stays on its NUMA node. {_QUIET}, so that it compacts memory only on demand.",
    "kswapd": "Converge leaves it on its NUMA node. It runs when that node is short of memory, so free some there.",
    "watchdog/": _UNWATCHED,
    "kworker/u": f"{_CONVERGE} with irqs in coresplit_manage, which keeps unbound workqueues on the platform CPUs.",
}
_BOUND = re.compile(r"kworker/[0-9]|[^/]+/[0-9]+$")


def for_task(context: AuditContext, place: Dedicated, party: Party, activity: Activity) -> str:
    may_belong = activity.is_pinned and not place.claims
    if party.kind == KERNEL_THREAD:
        return _for_kernel_thread(context, place, party.name)
    if party.kind == POD:
        return _for_pod(place, party, may_belong)
    if party in place.claims or (context.groups and party.name in context.groups.exempt_units):
        return f"Converge leaves its CPUs as they are. Take CPU {place.cpu} out of its CPUAffinity or its own pinning."
    confine = f"{_CONVERGE}, which confines daemons to the platform CPUs."
    if not may_belong or not party.name.endswith(UNIT_TYPES):
        return confine
    return f"{confine} If this CPU is meant for it, add {party.name} to coresplit_exempt_units."


def for_irq(context: AuditContext, place: Dedicated, irq: Irq, name: str) -> str:
    if irq.movable:
        entry = json.dumps({name: str(context.layout.platform)})
        return (
            f"{_CONVERGE} with irqs in coresplit_manage. If coresplit_irq_devices or the driver puts it here, "
            f"set coresplit_irq_devices: {entry}."
        )
    if context.tuning and place.cpu in context.tuning.spared_managed_irqs(context.host.topology):
        return "This queue serves only isolated CPUs. Do the device's I/O from other CPUs, or give it fewer queues."
    return f"The kernel places this queue itself, so only a reboot moves it. {_isolate(place)}."


def for_steering(nic: str, cpu: int) -> str:
    return f"Take CPU {cpu} out of /sys/class/net/{nic}/queues/rx-*/rps_cpus."


def for_softirqs() -> str:
    return "Move device IRQs off this CPU. The owner's own network and disk calls raise softirqs too."


def for_ipis(sender: Party, sent: Activity) -> str:
    if sender == KERNEL:
        return "Interrupts send these to wake a task or an idle CPU. Keep other tasks off, and have the owner poll."
    if sent.names == [SCHEDULING]:
        return "It wakes or reschedules tasks here. Keep other tasks off this CPU, and have the owner poll."
    if sender.name == "khugepaged":
        return f"{_QUIET}, which turns transparent huge pages off."
    if sender.kind == KERNEL_THREAD:
        return "The kernel sends these for work on every CPU. Look up the function, and stop what asks for that work."
    return (
        f"Stop {sender.name}, or turn off what it does to other CPUs, such as reading their MSRs or perf counters. "
        "Confining it does not help, since an IPI reaches any CPU."
    )


def for_quota(place: Dedicated, party: Party) -> str:
    if party.kind != POD:
        return (
            f"Remove CPUQuota from the unit and its slice: systemctl set-property {shlex.quote(party.name)} CPUQuota="
        )
    if place.function == "exclusive":
        return "Set coresplit_cfs_quota: exclusive_exempt and run coresplit.aio.converge."
    return "Remove the pod's CPU limit. Or set coresplit_cfs_quota: disabled and run coresplit.aio.converge."


def for_periodic_tick(context: AuditContext, place: Dedicated) -> str:
    if context.tuning and not context.tuning.can_be_tickless:
        return "Install a kernel with CONFIG_NO_HZ_FULL. This one cannot stop the tick on a busy CPU."
    return f"{_isolate(place)}, which makes this CPU tickless after a reboot."


def _isolate(place: Dedicated) -> str:
    function = "application" if place.function == "exclusive" else place.function
    return f"Add {function} to coresplit_boot_isolation and run coresplit.aio.converge"


def _for_pod(place: Dedicated, party: Party, may_belong: bool) -> str:
    if party in place.claims:
        return "Give each pod CPUs of its own, with a map of pattern to CPUs in coresplit_isolated_pods."
    if place.function == "exclusive":
        return f"{_CONVERGE}. If the pod stays, coresplit.aio.audit says why it may use another's exclusive CPU."
    confine = f"{_CONVERGE}, which keeps other pods off {place.function} CPUs."
    return f"{confine} If this CPU is meant for it, add it to coresplit_isolated_pods." if may_belong else confine


def _for_kernel_thread(context: AuditContext, place: Dedicated, name: str) -> str:
    if fix := next((fix for start, fix in _KERNEL_THREADS.items() if re.match(start, name)), None):
        return fix
    if not _BOUND.match(name) or name.startswith("rcuo"):
        return f"{_CONVERGE} with irqs in coresplit_manage, which moves kernel threads to the platform CPUs."
    if place.tickless:
        return "It is bound to this CPU, so it cannot move. Stop what asks for its work, which a trace names."
    quiet = "" if context.declaration.settings.get("quiet_kernel") else f"{_QUIET}, which gives it less to do. "
    return f"It is bound to this CPU. {quiet}It has least to do with no tick. {for_periodic_tick(context, place)}"

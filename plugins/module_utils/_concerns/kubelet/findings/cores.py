# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about physical cores, and how the kernel was booted on them."""

from __future__ import annotations

import re
import shlex

from ...._core.audit_context import AuditContext
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.findings import INFO, WARNING, Problem, Unchecked, check
from ...._core.kubelet.state import Kubelet
from ...._core.layout import FUNCTIONS
from ...._core.tuning import Tuning
from ...._platforms.registry import platform_of
from ... import remedies

_ARGUMENTS = ("isolcpus", "nohz_full", "rcu_nocbs")


@check("split-core", WARNING, "kubelet")
def split_core(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet reserves one thread of a core and offers its sibling to pods, so the two slow each other. It is info
    where the declaration allows the split, or where it is a container's exclusive CPUs that split a core."""
    topology, layout, reserved = context.host.topology, context.layout, kubelet.settings.reserved_cpus
    holders = [(f"The {function} function", getattr(layout, function)) for function in FUNCTIONS]
    holders += [(pod.title, each.exclusive) for pod in context.host.pods or () for each in pod.containers]
    unmeant = reserved != layout.reserved and bool(topology.split_cores(reserved))
    if unmeant:
        holders.insert(0, ("The kubelet's reservedSystemCPUs", reserved))
    evidence = [
        f"{holder} has CPUs {cpus}, without their siblings {siblings}"
        for holder, cpus in holders
        if cpus and (siblings := topology.whole_cores(cpus) - cpus)
    ]
    if not evidence:
        context.require_settings("reservedSystemCPUs")
        return None
    message = "Threads of one physical core serve different purposes, and slow each other."
    if unmeant:
        return Problem(message, evidence, remedies.kubelet_fix(context))
    return Problem(message, evidence, "# Declare whole cores, and have Guaranteed pods request whole cores.", INFO)


@check("boot-arguments-differ", WARNING, "tuning", by_hand=True)
def boot_arguments_differ(context: AuditContext, tuning: Tuning) -> Problem | None:
    """`isolcpus` is not the vswitch and isolated CPUs, and only a reboot changes it. It is info where just `nohz_full`
    or `rcu_nocbs` leave them out, or where the only CPUs that lack isolation are the vswitch's.
    With `coresplit_boot_isolation` set, that is the measure instead."""
    if "boot_isolation" in context.declaration.settings:  # Then the declaration says what is right.
        return None
    if tuning.command_line is None:
        raise Unchecked("/proc/cmdline was not found")
    layout = context.layout
    wanted = layout.vswitch | layout.isolated
    isolated, tickless, offloaded = (_listed(context, tuning, name) for name in _ARGUMENTS)
    # Without `domain` the CPUs are still balanced, so pods lose nothing.
    flags = re.findall("([a-z_]+),", tuning.boot_argument("isolcpus") or "")
    lost = isolated - wanted if "domain" in flags or not flags else NO_CPUS
    if not lost and wanted <= isolated & tickless & offloaded:
        return None
    values = (f"nohz,domain,managed_irq,{wanted}", wanted, wanted)
    right = [f"{name}={value}" for name, value in zip(_ARGUMENTS, values) if wanted]
    booted = ((name, tuning.boot_argument(name)) for name in _ARGUMENTS)
    return Problem(
        f"The kernel should boot with {' '.join(right) or 'no isolcpus, as no vswitch or isolated CPUs are declared'}.",
        [f"/proc/cmdline has {f'no {name}' if value is None else f'{name}={value}'}" for name, value in booted],
        _boot_fix(context, tuning, right),
        None if lost or layout.isolated - isolated else INFO,
    )


def _listed(context: AuditContext, tuning: Tuning, name: str) -> CpuSet:
    topology = context.host.topology
    text = re.sub("^(?:[a-z_]+,)+", "", tuning.boot_argument(name) or "")
    text = text.replace("all", "0-N").replace("N", str(max(topology.present)))
    return CpuSet.parse(text, f"The boot argument {name}") & topology.online


def _boot_fix(context: AuditContext, tuning: Tuning, arguments: list[str]) -> str:
    if native := platform_of(context.host).boot_fix(context, arguments):
        return native
    old = [f"{name}={value}" for name in _ARGUMENTS if (value := tuning.boot_argument(name)) is not None]
    change = f"put {' '.join(arguments) or 'nothing'} in place of any {', '.join(_ARGUMENTS)}"
    grubby = ["grubby", "--update-kernel=ALL"]
    by_tool = {
        "update-grub": [f"# In GRUB_CMDLINE_LINUX of /etc/default/grub, {change}. Then:", "update-grub"],
        "grubby": [
            shlex.join([*grubby, f"--remove-args={' '.join(_ARGUMENTS)}"]),
            *([shlex.join([*grubby, f"--args={' '.join(arguments)}"])] if arguments else []),
        ],
        "rpm-ostree": [
            shlex.join(
                [
                    "rpm-ostree",
                    "kargs",
                    *(f"--delete={each}" for each in old),
                    *(f"--append={each}" for each in arguments),
                ]
            )
        ],
    }
    lead = "# If these CPUs are isolated on purpose, declare them in coresplit_isolated_cpus. Otherwise, on the host:"
    return "\n".join([lead, *by_tool.get(tuning.boot_tool, [f"# In the boot loader, {change}."]), "# Then reboot."])

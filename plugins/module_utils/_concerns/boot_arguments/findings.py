# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about how the kernel was booted."""

from __future__ import annotations

import shlex

from ..._core.audit_context import AuditContext
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.findings import INFO, REBOOT_PENDING, WARNING, Problem, Unchecked, check
from ..._core.kernel_arguments import ends_balancing, listed_cpus
from ..._core.tuning import Tuning
from ..._platforms.registry import platform_of
from .derive import ISOLATION

CONCERN = "boot_arguments"
_ARGUMENTS = ("isolcpus", "nohz_full", "rcu_nocbs")


@check(REBOOT_PENDING, WARNING, by_hand=True)
def reboot_pending(context: AuditContext) -> Problem | None:
    """Boot arguments have been written, and the running kernel has others."""
    pending: str | None = context.host.facts.get(CONCERN)
    if pending is None:
        return None
    return Problem(
        "New boot arguments are waiting for a reboot.",
        [f"The boot loader has been given: {pending or 'none of ours'}"],
        "# On the host, with a console at hand if they are untried:\nsystemctl reboot",
    )


@check("boot-arguments-differ", WARNING, "tuning", by_hand=True)
def boot_arguments_differ(context: AuditContext, tuning: Tuning) -> Problem | None:
    """`isolcpus` is not the vswitch and isolated CPUs, and only a reboot changes it. It is info where just `nohz_full`
    or `rcu_nocbs` leave them out, or where the only CPUs that lack isolation are the vswitch's.
    With `coresplit_boot_isolation` set, that is the measure instead."""
    if ISOLATION in context.declaration.settings:  # Then the declaration says what is right.
        return None
    if tuning.command_line is None:
        raise Unchecked("/proc/cmdline was not found")
    layout = context.layout
    wanted = layout.vswitch | layout.isolated
    isolated, tickless, offloaded = (_listed(context, tuning, name) for name in _ARGUMENTS)
    # Pods lose nothing where the CPUs are still balanced.
    lost = isolated - wanted if ends_balancing(tuning.arguments) else NO_CPUS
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
    text = listed_cpus(tuning.arguments, name).replace("all", "0-N").replace("N", str(max(topology.present)))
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

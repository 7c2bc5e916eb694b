# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about how the kernel was booted, with fixes by whatever gave the host its command line."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._core import kernel_arguments
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.findings import INFO, REBOOT_PENDING, WARNING, Problem, Unchecked, check
from ..._core.kernel_arguments import ends_balancing, isolation_flags, key
from ..._core.topology import Topology
from ..._core.tuning import Tuning
from ..._host.audit_context import AuditContext
from ..._host.distributions.registry import distribution_of
from ..._host.pages.timing import ISOLATION
from ..._host.tuning import GRUB_FRAGMENT, TUNED_COMMAND_LINE
from .. import remedies
from .derive import BOOT_CPU, isolation
from .state import State

CONCERN = "boot_arguments"
ARGUMENTS = ("isolcpus", "nohz_full", "rcu_nocbs")


@dataclass(frozen=True)
class Facts:
    written: State = field(default_factory=State)
    is_pending: bool = False  # Whether those wait for a reboot.
    outgoing: tuple[str, ...] = ()  # Ours that the running kernel has, and the boot loader no longer.
    default_page_size: int = 0


@check(REBOOT_PENDING, WARNING, by_hand=True)
def reboot_pending(context: AuditContext) -> Problem | None:
    """Boot arguments have been written or removed, and the running kernel has others."""
    facts: Facts | None = context.host.facts.get(CONCERN)
    if facts is None or not (facts.is_pending or facts.outgoing):
        return None
    written = facts.written.arguments
    evidence = [f"The boot loader has been given: {' '.join(written)}"] if written else []
    if facts.outgoing:
        evidence.append(f"Removed from the boot loader, and still in force: {' '.join(facts.outgoing)}")
    return Problem(
        "New boot arguments are waiting for a reboot."
        if written
        else "A reboot is pending: the kernel still runs with boot arguments that coresplit has removed.",
        evidence,
        "# On the host, with a console at hand if they are untried:\nsystemctl reboot",
    )


@check("boot-arguments-differ", WARNING, "tuning", by_hand=True)
def boot_arguments_differ(context: AuditContext, tuning: Tuning) -> Problem | None:
    """The CPUs that sysfs shows as isolated are not the vswitch and isolated CPUs, and only a reboot changes that.
    It is info where just `nohz_full` or `rcu_nocbs` leave them out, or where the only CPUs that lack isolation are
    the vswitch's or have live isolation. Where `coresplit_boot_isolation` names CPUs, those are the measure."""
    if tuning.command_line is None:
        raise Unchecked("/proc/cmdline was not found")
    facts: Facts = context.host.facts.get(CONCERN) or Facts()
    changing = (*facts.outgoing, *(facts.written.arguments if facts.is_pending else ()))
    if "isolcpus" in map(key, changing):  # `reboot-pending` says so.
        return None
    layout, topology, functions = context.layout, context.host.topology, context.declaration.settings.get(ISOLATION)
    if declared := isolation(functions or (), layout, tuning.can_be_tickless):
        return _unlike_declared(context, tuning, facts.written, declared)
    wanted = layout.vswitch | layout.isolated
    unbalanced, tickless = _in_force(tuning, topology)
    isolated = unbalanced | tuning.spared_managed_irqs(topology)
    offloaded = tickless | kernel_arguments.cpus(tuning.arguments, "rcu_nocbs", topology.present)
    lost = unbalanced - wanted  # Pods lose nothing where the CPUs are still balanced.
    is_quiet = wanted <= (isolated & tickless & offloaded if tuning.can_be_tickless else isolated)
    if not lost and (is_quiet or functions is not None):
        return None
    right = [f"isolcpus=nohz,domain,managed_irq,{wanted}", f"nohz_full={wanted}", f"rcu_nocbs={wanted}"]
    if not tuning.can_be_tickless:  # Such a kernel drops all of an `isolcpus` that has the flag `nohz`.
        right = [f"isolcpus=domain,managed_irq,{wanted}", f"rcu_nocbs={wanted}"]
    right = right if wanted else []
    is_live = "isolated" in context.declaration.settings.get("live_isolation", ())
    return Problem(
        f"The kernel should boot with {' '.join(right) or 'no isolcpus, as no vswitch or isolated CPUs are declared'}.",
        _evidence(tuning, topology),
        _boot_fix(context, tuning, right, lost),
        None if lost or (layout.isolated - isolated and not is_live) else INFO,
    )


def _unlike_declared(context: AuditContext, tuning: Tuning, written: State, declared: list[str]) -> Problem | None:
    """Arguments that are yet to be written are a step of the plan. This is for those that no step will mend."""
    topology, evidence = context.host.topology, _evidence(tuning, context.host.topology)
    cpus = kernel_arguments.cpus(declared, "isolcpus", topology.present)
    unbalanced, tickless = _in_force(tuning, topology)
    if {*declared} <= {*tuning.arguments}:
        wanted = cpus if ends_balancing(declared) else NO_CPUS
        if unbalanced == wanted and (tickless == cpus or not tuning.can_be_tickless):
            return None
        fix = "# On the host, see why the kernel dropped them:\njournalctl --dmesg --grep='Housekeeping|isolcpus|NO_HZ'"
        return Problem(f"The kernel was given {' '.join(declared)}, and has not followed them.", evidence, fix)
    if {*declared} <= {*written.failed}:
        evidence.append(f"These failed their trial: {' '.join(written.failed)}")
        return Problem(f"The kernel should boot with {' '.join(declared)}.", evidence, _declared_fix(context))
    return None


def _in_force(tuning: Tuning, topology: Topology) -> tuple[CpuSet, CpuSet]:
    """The CPUs with no load balancing, and the tickless ones. The command line must do where a copy lacks sysfs."""
    if tuning.shows_isolation:
        return topology.boot_isolated, topology.tickless
    isolated, tickless = (
        kernel_arguments.cpus(tuning.arguments, name, topology.present) & topology.online for name in ARGUMENTS[:2]
    )
    return isolated if ends_balancing(tuning.arguments) else NO_CPUS, tickless


def _evidence(tuning: Tuning, topology: Topology) -> list[str]:
    booted = ((name, tuning.boot_argument(name)) for name in ARGUMENTS)
    lines = [f"/proc/cmdline has {f'no {name}' if value is None else f'{name}={value}'}" for name, value in booted]
    if tuning.shows_isolation:
        lines.append(f'sysfs shows CPUs "{topology.boot_isolated}" as isolated, and "{topology.tickless}" as tickless')
    if not tuning.can_be_tickless:
        dropped = ", so it drops an isolcpus with the flag nohz" if "nohz" in isolation_flags(tuning.arguments) else ""
        lines.append(f"This kernel has no tickless mode{dropped}")
    return lines


def _boot_fix(context: AuditContext, tuning: Tuning, arguments: Sequence[str], undeclared: CpuSet) -> str:
    """`undeclared` are isolated, and have no function that calls for it."""
    if native := distribution_of(context.host).boot_fix(context, arguments):
        return native
    lines = []
    if undeclared:
        lines.append(f"# If CPUs {undeclared} are isolated on purpose, declare them in coresplit_isolated_cpus.")
    paths = {each.path for each in tuning.boot_settings}
    if GRUB_FRAGMENT in paths:
        return "\n".join([*lines, "# coresplit set these arguments. To change them:", _converge(context)])
    if TUNED_COMMAND_LINE in paths:
        return "\n".join([*lines, *_by_tuned(context), "# Then reboot."])
    # Our arguments replace the host's, so with none there is nothing that converge would take out.
    takes_boot_cpu = BOOT_CPU in context.layout.vswitch | context.layout.isolated
    if arguments and tuning.boot_tool in ("update-grub", "grubby") and not takes_boot_cpu:
        lines += ["# coresplit_boot_isolation sets them, and tries them in one reboot:"]
        lines += [f"#   {line}" for line in _converge(context).splitlines()]
    return "\n".join([*lines, "# To change them by hand, on the host:", *_by_tool(tuning, arguments), "# Then reboot."])


def _declared_fix(context: AuditContext) -> str:
    return f"# Mend the cause, or choose other CPUs. To try them again:\n{_converge(context)}"


def _converge(context: AuditContext) -> str:
    own = [function for function in ("vswitch", "isolated") if getattr(context.layout, function)]
    declared = context.declaration.settings.get(ISOLATION) or ()
    functions = ",".join(declared if any(getattr(context.layout, each) for each in declared) else own)
    variable = f"coresplit_{ISOLATION}={functions}" if functions else f'{{"coresplit_{ISOLATION}": []}}'
    return remedies.converge(context, "boot_arguments", "-e", variable, "-e", "coresplit_allow=kubelet_restart,reboot")


def _by_tuned(context: AuditContext) -> list[str]:
    wanted = context.layout.vswitch | context.layout.isolated
    if not wanted:
        return ["# TuneD sets these arguments. On the host, choose a profile that isolates no CPU:", "tuned-adm list"]
    return [
        f"# TuneD sets these arguments. On the host, set isolated_cores={wanted} in /etc/tuned/PROFILE-variables.conf,",
        "# and no_balance_cores too if the profile has it, or edit the profile's cmdline. Then apply it again:",
        "tuned-adm profile $(cat /etc/tuned/active_profile)",
    ]


def _by_tool(tuning: Tuning, arguments: Sequence[str]) -> list[str]:
    old = [word for word in tuning.arguments if key(word) in ARGUMENTS]
    words, names = " ".join(arguments), ", ".join(ARGUMENTS)
    change = f"put {words or 'nothing'} in place of any {names}"
    if tuning.boot_tool == "update-grub":
        held = [each for each in tuning.boot_settings if each.path.startswith("/etc/default/")]
        places = [f"{each.key} of {each.path}" for each in held] or ["GRUB_CMDLINE_LINUX of /etc/default/grub"]
        *earlier, last = dict.fromkeys(places)
        return [
            *(f"# In {place}, remove any {names}." for place in earlier),
            f"# In {last}, {change}. Then:",
            "update-grub",
        ]
    if tuning.boot_tool == "grubby":
        options = [f"--remove-args={' '.join(ARGUMENTS)}", *([f"--args={words}"] if words else [])]
        return [shlex.join(["grubby", "--update-kernel=ALL", option]) for option in options]
    if tuning.boot_tool == "rpm-ostree":
        options = [*(f"--delete={each}" for each in old), *(f"--append={each}" for each in arguments)]
        return [shlex.join(["rpm-ostree", "kargs", *options])]
    if tuning.boot_tool == "proxmox-boot-tool":
        return [f"# In /etc/kernel/cmdline, {change}. Then:", "proxmox-boot-tool refresh"]
    if tuning.boot_tool == "kernel-install":
        return [
            f"# In /etc/kernel/cmdline, {change}. Then:",
            'kernel-install add "$(uname -r)" "/boot/vmlinuz-$(uname -r)"',
        ]
    return [f"# In the boot loader, {change}."]

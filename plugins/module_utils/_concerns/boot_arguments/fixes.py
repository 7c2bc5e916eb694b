# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How to change the isolation arguments, by whatever gave this host its command line."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ..._core.cpuset import CpuSet
from ..._core.kernel_arguments import key
from ..._core.tuning import Tuning
from ..._host.audit_context import AuditContext
from ..._host.distributions.registry import distribution_of
from ..._host.pages.timing import ISOLATION
from ..._host.tuning import GRUB_FRAGMENT, TUNED_COMMAND_LINE
from .. import remedies
from .derive import BOOT_CPU

ARGUMENTS = ("isolcpus", "nohz_full", "rcu_nocbs")


def boot_fix(context: AuditContext, tuning: Tuning, arguments: Sequence[str], undeclared: CpuSet) -> str:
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


def declared_fix(context: AuditContext) -> str:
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

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From a declaration to boot arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._core import inputs
from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal, quoted
from ..._core.layout import Layout
from ..._core.option import Option, one_of
from ..._host.command_line import displaced, read_arguments
from ..._host.pages.timing import FURTHER, ISOLATION, page_arguments
from ..._host.tuning import can_be_tickless
from ..._system.machine import Machine

REBOOT = "reboot"
TRIAL, LATER = "trial", "later"
BOOT_CPU = 0
_ISOLATABLE = ("vswitch", "isolated", "application")


def _read_functions(value: object, name: str) -> list[str]:
    if "platform" in (word.lower() for word in inputs.words(value, name)):
        raise Refusal(f"{name} has platform, whose CPUs do the kernel's housekeeping for all others. Take it out.")
    return list(inputs.choices(value, name, _ISOLATABLE))


OPTIONS = {
    ISOLATION: Option(
        "list", _read_functions, "The functions whose CPUs boot isolated.", choices=_ISOLATABLE, since="1.1.0"
    ),
    FURTHER: Option(
        "raw",
        read_arguments,
        "Further boot arguments, as a list. Those about CPUs or huge pages are "
        "[checked against the declaration](low-latency.md#further-arguments).",
        since="1.1.0",
    ),
    REBOOT: one_of(
        (TRIAL, LATER),
        "When new boot arguments take effect. `trial` tries them in one reboot, and needs the consent `reboot`. "
        "`later` writes them untried.",
        default=TRIAL,
        since="1.1.0",
    ),
}


def arguments(machine: Machine, settings: Mapping[str, Any], layout: Layout, prefix: str = "") -> list[str]:
    further = settings.get(FURTHER, ())
    derived = isolation(settings.get(ISOLATION, ()), layout, can_be_tickless(machine), prefix)
    if clash := displaced(further, derived):
        raise Refusal(f"{prefix}{FURTHER} has {quoted(clash[0])}, which {prefix}{ISOLATION} sets too. Keep one.")
    return [*derived, *page_arguments(machine, settings), *further]


def isolation(functions: Sequence[str], layout: Layout, tickless: bool, prefix: str = "") -> list[str]:
    cpus = CpuSet.union(getattr(layout, function) for function in functions)
    if not cpus:
        return []
    if BOOT_CPU in cpus:
        raise Refusal(
            f"{prefix}{ISOLATION} {functions} takes in CPU {BOOT_CPU}, which boots the host and keeps its tick. "
            "Give that CPU to the platform."
        )
    # Pods share the application CPUs, and without load balancing each would stay on the CPU where it started.
    flags = "managed_irq" if "application" in functions else "managed_irq,domain"
    ticks = [f"nohz_full={cpus}"] if tickless else []
    return [f"isolcpus={flags},{cpus}", *ticks, f"rcu_nocbs={cpus}", f"irqaffinity={layout.platform}"]

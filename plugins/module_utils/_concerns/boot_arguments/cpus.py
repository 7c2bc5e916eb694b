# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What further arguments do to the CPUs of the host that will boot with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._core import kernel_arguments
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.errors import Refusal
from ..._core.kernel_arguments import ends_balancing, key
from ..._core.layout import Layout
from ..._core.topology import Topology

_COUNTS = ("maxcpus", "nr_cpus", "possible_cpus")
_ONE_CPU = ("nosmp", "nolapic")
_HIDE_THREADS = ("nosmt=force", "l1tf=full,force")
_ONE_THREAD = ("smt=1", "smt-enabled=off", "smt-enabled=1", "l1tf=full", "l1tf=full,force")


def taken_offline(words: Sequence[str], topology: Topology) -> dict[str, CpuSet]:
    """By argument, the online CPUs that a boot with it lacks."""
    return {word: lost for word in words if (lost := _lost(word, topology))}


def check_offline(words: Sequence[str], topology: Topology, layout: Layout, *, lasts: bool, name: str) -> None:
    """`lasts` is whether the host can do with fewer application CPUs until its next converge."""
    for word, lost in taken_offline(words, topology).items():
        if reserved := lost & layout.reserved:
            harm = f"The kubelet reserves CPU {reserved}, and would not start."
        elif not lasts or layout.application <= lost:
            harm = "The split is planned for the CPUs that are online now, and would not hold."
        else:
            continue
        raise Refusal(
            f"{name} has {word}, which takes CPU {lost} offline at boot. {harm} First take those CPUs offline with "
            f"`chcpu --disable {lost}`, then run again with a split of CPUs {topology.online - lost}."
        )
    hiding = [word for word in words if word in _HIDE_THREADS]
    if hiding and max(topology.online) >= len(topology.online):
        raise Refusal(
            f"{name} has {hiding[0]}, with which the kernel gives CPUs {topology.online} other numbers. "
            "Use nosmt, which keeps them."
        )


def check_placement(words: Sequence[str], topology: Topology, layout: Layout, name: str) -> None:
    isolated, tickless, interrupted, threads = (
        kernel_arguments.cpus(words, each, topology.present)
        for each in ("isolcpus", "nohz_full", "irqaffinity", "kthread_cpus")
    )
    dedicated, unbalanced = layout.vswitch | layout.isolated, isolated if ends_balancing(words) else NO_CPUS
    housekeeping = "platform CPU {}, which does the kernel's housekeeping"
    clashes = (
        ("isolcpus", isolated & layout.platform, housekeeping),
        ("nohz_full", layout.platform if layout.platform <= tickless else NO_CPUS, housekeeping),
        ("isolcpus", unbalanced & layout.application, "application CPU {}, where pods need load balancing"),
        ("irqaffinity", interrupted & dedicated, "CPU {}, which is to be free of interrupts"),
        ("kthread_cpus", threads & dedicated, "CPU {}, which is to be free of kernel threads"),
    )
    for argument, cpus, what in clashes:
        if cpus:
            raise Refusal(
                f"{name} has {argument}={kernel_arguments.value(words, argument)}, which takes in {what.format(cpus)}. "
                "Leave that out of the list, or have coresplit_boot_isolation set the isolation arguments."
            )


def warnings(words: Sequence[str], topology: Topology) -> Iterator[str]:
    for word, lost in taken_offline(words, topology).items():
        yield (
            f"{word} takes CPU {lost} offline at the next boot. A kubelet that reserves one of those will not start, "
            "and a recorded split is not applied until converge has run again."
        )
    for word in words:
        if key(word) in ("mem", "memmap", "numa", "movable_node"):
            yield f"{word} changes the memory or the NUMA nodes that this plan counts on. Run converge after that boot."
        elif key(word) == "systemd.cpu_affinity":
            yield f"{word} gives systemd a CPU mask, which container runtimes and their containers inherit."


def _lost(word: str, topology: Topology) -> CpuSet:
    name, text = key(word), word.partition("=")[2]
    if name in _ONE_CPU or (name in _COUNTS and text.isdigit()):
        count = max(int(text), 1) if name in _COUNTS else 1
        return topology.online - CpuSet(list(topology.present)[:count])
    # Mitigations take `nosmt` as an option, as in mds=full,nosmt.
    if name == "nosmt" or "nosmt" in text.split(",") or word in _ONE_THREAD:
        return topology.online - CpuSet(min(core.cpus) for core in topology.cores)
    return NO_CPUS

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The huge pages that a command line reserves, where ours and others' words meet."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._core import kernel_arguments
from ..._core.errors import Refusal
from ..._core.kernel_arguments import key
from ..._core.quantity import KI, MI, format_bytes
from ..._core.topology import Memory
from ..._host.command_line import PAGE_KEYS, booted, default_page_size, page_total, reserved_pages
from ..._host.pages import kernel
from ..._host.pages.counts import Counts, Pools, short_size, spread, totals
from ..._system.machine import Machine
from ..._system.sysfs import read_memory

SYSCTL_ARGUMENT = "sysctl.vm.nr_hugepages"
_USUAL_SIZE = 2 * MI
_SYSCTL_FOLDERS = ("/etc/sysctl.d", "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d")
_SYSCTL = re.compile(r"(?m)^[ \t]*-?vm[./]nr_hugepages[ \t]*=[ \t]*([1-9][0-9]*)")


def without_reserved(machine: Machine, ours: Sequence[str], others: Sequence[str]) -> list[str]:
    """Ours, less a size and its count where the boot loader reserves just those pages already."""
    kept = list(ours)
    if "hugepagesz" not in map(key, ours):
        return kept
    pools, memory = kernel.read_pools(machine), read_memory(machine)
    for size, theirs in reserved_pages(others, _native_size(machine)).items():
        for place in range(len(kept) - 1):
            pair = kept[place : place + 2]
            text = reserved_pages(pair).get(size) if key(pair[0]) == "hugepagesz" else None
            if text and _by_node(size, text, pools, memory) == _by_node(size, theirs, pools, memory):
                del kept[place : place + 2]
                break
    return kept


def check(machine: Machine, ours: Sequence[str], others: Sequence[str]) -> None:
    """Refuse unless the kernel would give both us and the others the pages that each asks for."""
    if not any(key(word) in PAGE_KEYS for word in ours):
        return
    native, whole = _native_size(machine), [*others, *ours]
    theirs, after = reserved_pages(others, native), reserved_pages(whole, native)
    their_words = " ".join(word for word in others if key(word) in PAGE_KEYS)
    default = default_page_size(whole) or native
    counts = [word for word in ours if key(word) == "hugepages" and page_total(word)]
    if len(counts) > len([text for text in reserved_pages(ours, default).values() if page_total(text)]):
        raise Refusal(
            f"Nothing was changed: of {' '.join(word for word in ours if key(word) in PAGE_KEYS)}, the kernel would "
            "ignore a count. Give each size once, and before its count, as in hugepagesz=1G hugepages=4."
        )
    for size, text in reserved_pages(ours, default).items():
        if after.get(size) != text or page_total(theirs.get(size, "")):
            cause = f"reserves pages of {format_bytes(size)} already" if size in theirs else "sets page sizes already"
            raise Refusal(
                f"Nothing was changed: the boot loader {cause} ({their_words}), and the kernel would not obey both "
                f"that and our hugepages={text}. Declare the same count, or take those words out and run again."
            )
    if default_page_size(ours) not in (None, default):
        raise Refusal(
            f"Nothing was changed: the boot loader has default_hugepagesz={short_size(default)}, and the kernel "
            "would ignore ours. Take one of them out, then run again."
        )
    was = default_page_size(others) or native
    bare = [f"The boot loader's hugepages={text}" for size, text in theirs.items() if after.get(size) != text]
    if count := kernel_arguments.value(others, SYSCTL_ARGUMENT):
        bare.append(f"The boot loader's {SYSCTL_ARGUMENT}={count}")
    if default not in (was, default_page_size(booted(machine))):
        bare += [f"vm.nr_hugepages = {count} in {path}" for path, count in sysctl_counts(machine).items()]
    if bare and default != was:
        raise Refusal(
            f"Nothing was changed. {bare[0]} names no page size, so with default_hugepagesz={short_size(default)} it "
            f"would reserve pages of {format_bytes(default)} in place of {format_bytes(was)}. Take it out, and "
            "declare those pages in coresplit_hugepages."
        )


def check_further(machine: Machine, further: Sequence[str], declared: Counts, name: str) -> None:
    """Refuse a page size that the kernel lacks, and a count that the declared pages contradict."""
    pools = kernel.read_pools(machine)
    sizes = sorted({size for size, _node in pools})
    for word in further:
        size = default_page_size([f"default_hugepagesz={word.partition('=')[2]}"])
        if key(word) in PAGE_KEYS[:2] and sizes and size not in sizes:
            offered = ", ".join(map(short_size, sizes))
            raise Refusal(f"{name} has {word}, a page size that this kernel lacks. Choose from: {offered}.")
    wanted = totals(declared)
    for size, total in totals(asked_for(further, current_default(machine), pools, None)).items():
        if wanted.get(size, total) != total:
            raise Refusal(
                f"{name} reserves {total} pages of {format_bytes(size)}, and the declared huge pages are "
                f"{wanted[size]}. Keep one."
            )


def asked_for(words: Sequence[str], default: int, pools: Pools, memory: Memory | None) -> Counts:
    """A count for each node, for the sizes that these arguments reserve. `default` is today's default size."""
    default = default_page_size(words) or default
    texts = reserved_pages(words, default)
    if count := kernel_arguments.value(words, SYSCTL_ARGUMENT):
        texts[default] = count
    return {
        place: count for size, text in texts.items() for place, count in _by_node(size, text, pools, memory).items()
    }


def current_default(machine: Machine) -> int:
    shown = re.search(r"Hugepagesize:\s+([1-9][0-9]{0,11})", machine.read("/proc/meminfo") or "")
    return default_page_size(booted(machine)) or (int(shown[1]) * KI if shown else _USUAL_SIZE)


def sysctl_counts(machine: Machine) -> dict[str, str]:
    """By file, the count of default-sized pages that is set at each boot."""
    paths = [f"{folder}/{name}" for folder in _SYSCTL_FOLDERS for name in machine.entries(folder)]
    paths = [path for path in (*paths, "/etc/sysctl.conf") if path.endswith(".conf")]
    found = {path: _SYSCTL.findall(machine.read(path) or "") for path in paths}
    return {path: counts[-1] for path, counts in found.items() if counts}


def _by_node(size: int, text: str, pools: Pools, memory: Memory | None) -> Counts:
    """The kernel spreads a plain count over the nodes that have memory."""
    nodes = [node for each, node in pools if each == size]
    shares = {int(node): int(count) for node, count in re.findall("([0-9]{1,5}):([0-9]{1,9})", text)}
    if not shares:
        takers = [node for node in nodes if memory and memory.node_totals.get(node)] or nodes or [0]
        shares = spread(page_total(text), takers)
    return {(size, node): shares.get(node, 0) for node in (*nodes, *shares)}


def _native_size(machine: Machine) -> int:
    """The default page size where no argument sets one."""
    return _USUAL_SIZE if default_page_size(booted(machine)) else current_default(machine)

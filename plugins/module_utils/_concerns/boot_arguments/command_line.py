# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Our words of a kernel command line, among everyone else's."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Sequence

from ..._core import kernel_arguments
from ..._core.errors import Refusal, quoted
from ..._core.kernel_arguments import key
from ..._system.machine import Machine
from ..hugepages.counts import page_size

# Of two with one of these keys the kernel may drop either, so ours replaces any other.
ISOLATION_KEYS = ("isolcpus", "nohz_full", "rcu_nocbs", "irqaffinity")
_PLAIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.,:=/@+-]{0,255}")


def read_arguments(value: object, name: str) -> list[str]:
    """Each passes through a shell and GRUB's script, so none may hold what either would obey."""
    parts = value if isinstance(value, (list, tuple)) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise Refusal(f"{name} {quoted(value)} is not a list of texts. Write it like [skew_tick=1].")
    words = [word for part in parts for word in str(part).split()]
    for word in words:
        if not _PLAIN.fullmatch(word):
            raise Refusal(
                f"{name} has {quoted(word)}, which the boot loader would not pass on as it is. Use only letters, "
                "digits and _ . , : = / @ + -, or put that argument in the boot loader's own settings."
            )
    return words


def booted(machine: Machine) -> list[str]:
    return kernel_arguments.words(machine.value("/proc/cmdline"))


def displaced(words: Sequence[str], ours: Collection[str]) -> list[str]:
    keys = set(ISOLATION_KEYS).intersection(map(key, ours))
    return [word for word in words if "=" in word and key(word) in keys]


def without(words: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Ours come last, and someone else may have the same word."""
    rest = list(reversed(words))
    for word in ours:
        if word in rest:
            rest.remove(word)
    return rest[::-1]


def has_all(words: Sequence[str], ours: Sequence[str]) -> bool:
    same_pages = reserved_pages(ours).items() <= reserved_pages(words).items()
    return same_pages and {*ours} <= {*words} and {*displaced(words, ours)} <= {*ours}


def reserved_pages(words: Sequence[str]) -> dict[int, str]:
    """By size, the `hugepages` that follows it. The kernel takes the first for each size."""
    found: dict[int, str] = {}
    size = None
    for word in words:
        name, text = key(word), word.partition("=")[2]
        if name in ("hugepagesz", "default_hugepagesz"):
            with contextlib.suppress(Refusal):
                size = page_size(text)
        elif name == "hugepages" and size:
            found.setdefault(size, text)
    return found

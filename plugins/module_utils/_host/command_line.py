# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Our words of a kernel command line, among everyone else's."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from .._core import kernel_arguments
from .._core.errors import Refusal, quoted
from .._core.kernel_arguments import ISOLATION_KEYS, key
from .._system.machine import Machine

PAGE_KEYS = ("default_hugepagesz", "hugepagesz", "hugepages")  # Their order matters.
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


def reserved_pages(words: Sequence[str], native_size: int | None = None) -> dict[int, str]:
    """By size, the `hugepages` that the kernel obeys.

    A count belongs to the size before it. With none before it, it is for the default size wherever that is set, or
    else for `native_size`. A size or a count that is given twice is ignored the second time.
    """
    found: dict[int, str] = {}
    known: set[int] = set()
    size = default = None
    bare, ignores = "", False
    for word in words:
        name, text = key(word), word.partition("=")[2].strip('"')
        given = _size(text)
        if name == "hugepagesz":
            ignores = given is None or (given in known and (given != default or page_total(found.get(given, "")) > 0))
            if given and not ignores:
                size = given
                known.add(given)
        elif name == "default_hugepagesz":
            ignores = given is None or default is not None
            if given and not ignores:
                default, size = given, size if given in known else given
                known.add(given)
                found.update({given: bare} if page_total(bare) else {})
        elif name == "hugepages":
            if not ignores and size:
                found.setdefault(size, text)
            elif not ignores:
                bare = bare or text
            ignores = False
    return {**found, native_size: bare} if native_size and default is None and page_total(bare) else found


def page_total(text: str) -> int:
    """Of a count, which is `16` or, by node, `0:8,1:8`."""
    return sum(map(int, re.findall("([0-9]{1,9})(?:,|$)", text)))


def default_page_size(words: Sequence[str]) -> int | None:
    """The first one wins."""
    return next((_size(word.partition("=")[2]) for word in words if key(word) == "default_hugepagesz"), None)


def _size(text: str) -> int | None:
    match = re.fullmatch("([1-9][0-9]{0,11})(?:([kmg])i?b?)?", text.lower())
    return int(match[1]) << 10 * " kmg".index(match[2] or " ") if match else None

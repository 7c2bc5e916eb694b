# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kernel command line, read as the kernel reads it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .cpuset import CpuSet
from .errors import Refusal, quoted

# Of two with one of these keys the kernel may drop either, so ours replaces any other.
ISOLATION_KEYS = ("isolcpus", "nohz_full", "rcu_nocbs", "irqaffinity")
_GROUPS = re.compile(r"([0-9]{1,5}-[0-9]{1,5}):([0-9]{1,5})/([1-9][0-9]{0,4})")


def words(line: str | None) -> list[str]:
    """What follows `--` belongs to init."""
    return (line or "").partition(" -- ")[0].split()


def key(word: str) -> str:
    return word.partition("=")[0].replace("-", "_")


def value(arguments: Sequence[str], name: str) -> str | None:
    """The last one wins."""
    return next((word.partition("=")[2].strip('"') for word in reversed(arguments) if key(word) == name), None)


def listed_cpus(arguments: Sequence[str], name: str) -> str:
    """Without the flags that `isolcpus` has before its list."""
    return re.sub("^(?:[a-z_]+,)+", "", value(arguments, name) or "")


def cpus(arguments: Sequence[str], name: str, present: CpuSet) -> CpuSet:
    """`N` is the last CPU, and `0-7:2/4` is the first two of every four."""
    title, text = f"The boot argument {name}", listed_cpus(arguments, name)
    found: list[int] = []
    for part in filter(None, re.sub("(?i)all", "0-N", text).replace("N", str(max(present))).split(",")):
        if groups := _GROUPS.fullmatch(part):
            span = CpuSet.parse(groups[1], title)
            found += [cpu for place, cpu in enumerate(span) if place % int(groups[3]) < int(groups[2])]
        elif re.fullmatch("[0-9-]+", part):
            found += CpuSet.parse(part, title)
        else:
            raise Refusal(f"{title} has {quoted(text)}, which is not a list of CPUs. Write it like 2-7,10.")
    return CpuSet(found)


def isolation_flags(arguments: Sequence[str]) -> list[str]:
    return re.findall("([a-z_]+),", value(arguments, "isolcpus") or "")


def ends_balancing(arguments: Sequence[str]) -> bool:
    """Whether `isolcpus` takes its CPUs from the scheduler: with the flag `domain`, or with no flag."""
    flags = isolation_flags(arguments)
    return "domain" in flags or not flags

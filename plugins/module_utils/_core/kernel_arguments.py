# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kernel command line, read as the kernel reads it."""

from __future__ import annotations

import re
from collections.abc import Sequence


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


def ends_balancing(arguments: Sequence[str]) -> bool:
    """Whether `isolcpus` takes its CPUs from the scheduler: with the flag `domain`, or with no flag."""
    flags = re.findall("([a-z_]+),", value(arguments, "isolcpus") or "")
    return "domain" in flags or not flags

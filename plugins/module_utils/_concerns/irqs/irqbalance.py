# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""irqbalance's environment file: the CPUs and the IRQs that it must leave alone."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping

from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.errors import Refusal
from ..._formats import envfile

_MASK = "IRQBALANCE_BANNED_CPUS"  # All that versions before 1.8 know. It wins where both are set.
_LIST = "IRQBALANCE_BANNED_CPULIST"
_ARGUMENTS = "IRQBALANCE_ARGS"
_BANNED_IRQ = re.compile(r"(?:^|\s+)(?:--banirq[= ]|-i ?)([0-9]{1,9})(?!\S)")
_POLICY = re.compile(r"(?:^|\s+)(?:--policyscript[= ]|-l ?)(\S+)")


def banned_cpus(text: str, path: str) -> CpuSet | None:
    """None where neither variable is set."""
    values = envfile.parse(text, path)
    name = next((name for name in (_MASK, _LIST) if values.get(name)), None)
    if name is None:
        return NO_CPUS if _LIST in values else None  # Even an empty list stops it from avoiding isolated CPUs.
    return _cpus(values, name)


def ban_cpus(text: str, cpus: CpuSet, online: CpuSet, path: str) -> str:
    """With none to ban, the variables go: either one stops irqbalance from avoiding isolated CPUs by itself."""
    values = envfile.parse(text, path)
    for name, value in ((_LIST, str(cpus)), (_MASK, cpus.mask())):
        if _cpus(values, name) & online != cpus & online:
            text = envfile.assign(text, name, value if cpus else None, path)
    return text


def banned_irqs(text: str, path: str) -> set[int]:
    return _banned_irqs(envfile.parse(text, path).get(_ARGUMENTS, ""))


def other_policy(text: str, ours: str, path: str) -> str | None:
    """The policy script that would be in force without ours."""
    scripts = _POLICY.findall(envfile.parse(text, path).get(_ARGUMENTS, ""))
    return next((script.strip("\"'") for script in reversed(scripts) if script != ours), None)


def use_policy(text: str, script: str, instead_of: Collection[int], path: str) -> str:
    """With the script as the last one, which wins, and without the bans by number that it replaces."""
    before = envfile.parse(text, path).get(_ARGUMENTS, "")
    after = _without_bans(before, instead_of)
    if _POLICY.findall(after)[-1:] != [script]:
        after = f"{_without_policies(after, [script])} --policyscript={script}".strip()
    return text if after == before.strip() else envfile.assign(text, _ARGUMENTS, after, path)


def take_back(text: str, original: str, ours: str, path: str) -> tuple[str, list[str]]:
    """The text without our edits, and the variables of ours that someone else has set since, which stay."""
    now, before, after = (envfile.parse(each, path) for each in (text, original, ours))
    foreign = []
    for name in (_LIST, _MASK, _ARGUMENTS):
        if after.get(name) == before.get(name) or now.get(name) == before.get(name):
            continue
        if now.get(name) == after.get(name):
            text = envfile.assign(text, name, before.get(name), path)
        elif name == _ARGUMENTS and name in now:
            theirs, edited = before.get(name, ""), after.get(name, "")
            numbers = _banned_irqs(edited) - _banned_irqs(theirs)  # As release 1.0.0 banned them.
            scripts = set(_POLICY.findall(edited)) - set(_POLICY.findall(theirs))
            text = envfile.assign(text, name, _without_policies(_without_bans(now[name], numbers), scripts), path)
        else:
            foreign.append(name)
    return text, foreign


def _cpus(values: Mapping[str, str], name: str) -> CpuSet:
    with contextlib.suppress(Refusal):  # Some tools write "-" to ban none.
        return (CpuSet.parse_mask if name == _MASK else CpuSet.parse)(values.get(name, ""))
    return NO_CPUS


def _banned_irqs(arguments: str) -> set[int]:
    return {int(number) for number in _BANNED_IRQ.findall(arguments)}


def _without_bans(arguments: str, numbers: Collection[int]) -> str:
    return _BANNED_IRQ.sub(lambda match: "" if int(match[1]) in numbers else match[0], arguments).strip()


def _without_policies(arguments: str, scripts: Collection[str]) -> str:
    return _POLICY.sub(lambda match: "" if match[1] in scripts else match[0], arguments).strip()

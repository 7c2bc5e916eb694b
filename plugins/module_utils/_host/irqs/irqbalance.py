# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""irqbalance's environment file: the CPUs and the IRQs that it must leave alone."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping
from types import MappingProxyType

from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.errors import Refusal
from ..._formats import envfile

_MASK = "IRQBALANCE_BANNED_CPUS"  # All that versions before 1.8 know. It wins where both are set.
_LIST = "IRQBALANCE_BANNED_CPULIST"
ARGUMENTS = "IRQBALANCE_ARGS"
VARIABLES = (_MASK, _LIST, ARGUMENTS)
_OWN_NUMBERS = "CORESPLIT_BANNED_IRQS"  # Tells our bans by number from the operator's.
_NOTHING: Mapping[str, str] = MappingProxyType({})
_BANNED_MODULE = re.compile(r"(?:^|\s)(?:--banmod|-m)")
_BANNED_IRQ = re.compile(r"(?:^|\s+)(?:--banirq[= ]|-i ?)([0-9]{1,9})(?!\S)")
_POLICY = re.compile(r"(?:^|\s+)(?:--policyscript[= ]|-l ?)(\S+)")


def banned_cpus(text: str, path: str, inherited: Mapping[str, str] = _NOTHING) -> CpuSet | None:
    """None where neither variable is set. `inherited` is what holds unless the file says otherwise."""
    values = {**inherited, **envfile.parse(text, path)}
    name = next((name for name in (_MASK, _LIST) if values.get(name)), None)
    if name is None:
        return NO_CPUS if _LIST in values else None  # Even an empty list stops it from avoiding isolated CPUs.
    return _cpus(values, name)


def ban_cpus(text: str, cpus: CpuSet, online: CpuSet, path: str, inherited: Mapping[str, str] = _NOTHING) -> str:
    """With none to ban, the variables go: either one stops irqbalance from avoiding isolated CPUs by itself."""
    values = {**inherited, **envfile.parse(text, path)}
    for name, value in ((_LIST, str(cpus)), (_MASK, cpus.mask())):
        if _cpus(values, name) & online != cpus & online:
            text = envfile.assign(text, name, value if cpus else None, path)
    return text


def mask_of(text: str, path: str) -> str:
    return envfile.parse(text, path).get(_MASK, "")


def same_mask(one: str, other: str, online: CpuSet) -> bool:
    return _cpus({_MASK: one}, _MASK) & online == _cpus({_MASK: other}, _MASK) & online


def banned_irqs(text: str, path: str, inherited: Mapping[str, str] = _NOTHING) -> set[int]:
    return _banned_irqs(_arguments(text, path, inherited))


def own_numbers(text: str, path: str) -> set[int]:
    return {int(number) for number in re.findall("[0-9]{1,9}", envfile.parse(text, path).get(_OWN_NUMBERS, ""))}


def other_policy(text: str, ours: str, path: str, inherited: Mapping[str, str]) -> str | None:
    """The policy script that would be in force without ours."""
    scripts = _POLICY.findall(_arguments(text, path, inherited))
    return next((script.strip("\"'") for script in reversed(scripts) if script != ours), None)


def bans_by_name(text: str, ours: str, path: str, inherited: Mapping[str, str]) -> bool:
    """Whether the operator may have banned IRQs whose numbers the file does not give."""
    return bool(other_policy(text, ours, path, inherited) or _BANNED_MODULE.search(_arguments(text, path, inherited)))


def use_policy(text: str, script: str, instead_of: Collection[int], path: str, inherited: Mapping[str, str]) -> str:
    """With the script as the last one, which wins, and without the bans by number that it replaces."""
    before = _arguments(text, path, inherited)
    after = _without_bans(before, instead_of)
    if _POLICY.findall(after)[-1:] != [script]:
        after = f"{_without_policies(after, [script])} --policyscript={script}".strip()
    return _with_arguments(text, before, after, (), path)


def use_numbers(text: str, numbers: set[int], instead_of: str, path: str, inherited: Mapping[str, str]) -> str:
    """With bans on these IRQs in place of our earlier ones, and without our script."""
    before = _arguments(text, path, inherited)
    theirs = _without_policies(_without_bans(before, own_numbers(text, path)), [instead_of])
    added = sorted(numbers - _banned_irqs(theirs))
    return _with_arguments(text, before, " ".join([theirs, *(f"--banirq={each}" for each in added)]), added, path)


def take_back(text: str, original: str, ours: str, path: str, online: CpuSet) -> tuple[str, list[str]]:
    """The text without our edits, and the variables of ours that someone else has set since, which stay."""
    now, before, after = (envfile.parse(each, path) for each in (text, original, ours))
    if _MASK in now and _MASK in after and same_mask(now[_MASK], after[_MASK], online):
        now = {**now, _MASK: after[_MASK]}  # CRI-O writes the same ban again in its own spelling.
    foreign = []
    for name in (*VARIABLES, _OWN_NUMBERS):
        if after.get(name) == before.get(name) or now.get(name) == before.get(name):
            continue
        if now.get(name) == after.get(name):
            text = envfile.assign(text, name, before.get(name), path)
        elif name == ARGUMENTS and name in now:
            theirs, edited = before.get(name, ""), after.get(name, "")
            numbers = own_numbers(ours, path) or _banned_irqs(edited) - _banned_irqs(theirs)  # 1.0.0 kept no list.
            scripts = set(_POLICY.findall(edited)) - set(_POLICY.findall(theirs))
            text = envfile.assign(text, name, _without_policies(_without_bans(now[name], numbers), scripts), path)
        else:
            foreign.append(name)
    return text, foreign


def _arguments(text: str, path: str, inherited: Mapping[str, str]) -> str:
    return {**inherited, **envfile.parse(text, path)}.get(ARGUMENTS, "")


def _with_arguments(text: str, before: str, after: str, numbers: Collection[int], path: str) -> str:
    if after.split() != before.split():
        text = envfile.assign(text, ARGUMENTS, after.strip(), path)
    if set(numbers) != own_numbers(text, path):
        text = envfile.assign(text, _OWN_NUMBERS, ",".join(map(str, numbers)) or None, path)
    return text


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

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From power settings to the writes that they need. What a CPU lacks is refused here, before any write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._core.changes import Change
from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal
from ..._system import kernel_values
from .cpus import PERFORMANCE, Cpus, Policy, label, path
from .request import GOVERNOR, LATENCY, MAX, MIN, PREFERENCE, UNLIMITED, Group

_KHZ = 1000
_SCALING = (GOVERNOR, MIN, MAX, PREFERENCE)


def decide(cpus: Cpus, groups: Sequence[Group], originals: Mapping[str, str]) -> list[Change]:
    """In the order that they must be written. `originals` go back, where no group has a value for them."""
    scaling = [(group, key) for group in groups for key in _SCALING if key in group.settings]
    policies = cpus.policies if scaling or originals else []
    for group, key in scaling:
        if lacking := group.cpus - CpuSet.union(policy.cpus for policy in policies):
            raise Refusal(
                f"{group.describe(key)} cannot be set: CPU {lacking} has no frequency driver, as in a VM or where the "
                "firmware controls the frequency. Leave it out, or let the OS control power in the firmware's settings."
            )
    wanted: dict[str, str] = {}
    for policy in policies:
        asked = {key: asker for key in _SCALING if (asker := _asking(policy, groups, key))}
        values = {key: originals[policy.path(key)] for key in _SCALING if policy.path(key) in originals}
        values.update({key: _checked(policy, group, key) for key, group in asked.items()})
        wanted.update(_in_order(cpus, policy, values, asked) if values else {})
    wanted.update({file: originals[file] for cpu in cpus.online if (file := path(cpu, LATENCY)) in originals})
    for group in groups:
        wanted.update(_latencies(cpus, group) if LATENCY in group.settings else {})
    return kernel_values.changes(cpus.machine, wanted, label)


def _asking(policy: Policy, groups: Sequence[Group], key: str) -> Group | None:
    asking = [group for group in groups if key in group.settings and group.cpus & policy.cpus]
    if not asking:
        return None
    agreed = CpuSet.union(group.cpus for group in asking if group.settings[key] == asking[0].settings[key])
    if others := policy.cpus - agreed:
        raise Refusal(
            f"{asking[0].describe(key)} would also change CPU {others}, since CPUs {policy.cpus} share one frequency "
            "policy. Give them all the same value, or leave it out."
        )
    return asking[0]


def _checked(policy: Policy, group: Group, key: str) -> str:
    """The value as the kernel spells it."""
    value, lacks = group.settings[key], f"{group.describe(key)} is not offered by CPU {policy.cpus} ({policy.driver})"
    if key in (MIN, MAX):
        # A CPU's own figures need not be whole MHz.
        near = [each for each in policy.steps or (policy.lowest, policy.highest) if abs(each - value * _KHZ) < _KHZ]
        if near or (not policy.steps and policy.lowest <= value * _KHZ <= policy.highest):
            return str(near[0] if near else value * _KHZ)
        steps = ", ".join(str(step // _KHZ) for step in policy.steps)
        raise Refusal(f"{lacks}. Choose from {steps or f'{policy.lowest // _KHZ} to {policy.highest // _KHZ}'} MHz.")
    offered = policy.governors if key == GOVERNOR else policy.preferences
    if value in offered:
        return str(value)
    fix = f"Choose from: {', '.join(offered)}" if offered else "Leave it out"
    if key == GOVERNOR and policy.governs_itself:
        fix += (
            f". Other governors need the boot argument {policy.driver.replace('-', '_').split('_')[0]}_pstate=passive"
        )
    raise Refusal(f"{lacks}. {fix}.")


def _in_order(cpus: Cpus, policy: Policy, values: dict[str, str], asked: Mapping[str, Group]) -> dict[str, str]:
    """By file. The governor comes before the preference that it may bar, and the range is never upside down."""
    now = {key: cpus.machine.value(policy.path(key)) or "" for key in _SCALING}
    after = {**now, **values}
    if policy.governs_itself and after[GOVERNOR] == PERFORMANCE:
        if PREFERENCE in asked and values[PREFERENCE] != PERFORMANCE:
            raise Refusal(
                f"{asked[PREFERENCE].describe(PREFERENCE)} cannot be set on CPU {policy.cpus}: under the governor "
                f"performance, {policy.driver} allows no other preference. Set {GOVERNOR}: powersave, or leave it out."
            )
        if after[GOVERNOR] != now[GOVERNOR] or PREFERENCE in values:
            values = {**values, PREFERENCE: PERFORMANCE}  # The driver does it anyway. This way it is recorded.
    if _is_above(after[MIN], after[MAX]):
        for key, other in ((MIN, MAX), (MAX, MIN)):
            if key in asked:
                raise Refusal(
                    f"{asked[key].describe(key)} is beyond the {other} of CPU {policy.cpus}, which is "
                    f"{int(after[other]) // _KHZ}. Set {other} too."
                )
    order = (GOVERNOR, MAX, MIN, PREFERENCE) if _is_above(after[MIN], now[MAX]) else _SCALING
    return {policy.path(key): values[key] for key in order if key in values}


def _is_above(first: str, second: str) -> bool:
    return first.isdecimal() and second.isdecimal() and int(first) > int(second)


def _latencies(cpus: Cpus, group: Group) -> dict[str, str]:
    if lacking := CpuSet(cpu for cpu in group.cpus if not cpus.machine.exists(path(cpu, LATENCY))):
        raise Refusal(f"{group.describe(LATENCY)} cannot be set: the kernel has none for CPU {lacking}. Leave it out.")
    value = group.settings[LATENCY]
    # To the kernel, 0 means no limit, and n/a means no latency at all.
    return {path(cpu, LATENCY): {UNLIMITED: "0", 0: "n/a"}.get(value, str(value)) for cpu in group.cpus}

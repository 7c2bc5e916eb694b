# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From `nic_queues` to the queues that each NIC should have."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from ..._core import inputs
from ..._core.changes import QUEUES, Change
from ..._core.devices import whole_address
from ..._core.errors import Refusal, quoted
from ..._core.layout import ALL_FUNCTIONS, Layout
from ..._core.wording import some
from .ethtool import Interface, Nics, Queues

CONCERN = OPTION = "nic_queues"
Declared = Mapping[str, "int | str"]


def read_option(value: object, name: str) -> dict[str, int | str]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key.strip() for key in value):
        raise Refusal(
            f"{name} {quoted(value)} is not a map of NIC to queues. Write it like {{eth0: platform, eth1: 4}}, "
            "with a PCI address in quotes."
        )
    return {key.strip(): _read_count(item, f"{name}[{key}]") for key, item in value.items() if item is not None}


def wanted(nics: Nics, declared: Declared, layout: Layout, name: str, *, at_boot: bool = False) -> dict[str, str]:
    """ethtool's setting for each NIC. At boot a missing NIC is passed over, since its driver may be yet to load."""
    if declared and not nics.has_ethtool:
        raise Refusal(f"{name} needs ethtool, which this host lacks. Install the package ethtool, then run again.")
    matches = {key: _matching(key, nics.interfaces) for key in declared}
    found: dict[str, str] = {}
    # Where two keys match a NIC, the one that matches fewer wins.
    for key in sorted(declared, key=lambda key: (len(matches[key]), key not in nics.interfaces, key)):
        value, title = declared[key], f"{name}[{key}] {quoted(declared[key])}"
        count = value if isinstance(value, int) else len(getattr(layout, value))
        if not count:
            raise Refusal(f"{title} would leave no queue, since there is no {value} CPU. Give a count, or platform.")
        if not matches[key] and not at_boot:
            known = some(nic for nic, each in nics.interfaces.items() if each.is_hardware) or "none"
            raise Refusal(
                f"{name} names {quoted(key)}, which is no NIC of this host. Its NICs are {known}. "
                "Leave out one that DPDK has taken: the kernel has no queues on it."
            )
        for nic in (nic for nic in matches[key] if nic not in found):
            queues = nics.queues(nic)
            if not _is_pattern(key):
                _check(nic, queues, count, title)
            found[nic] = Queues({kind: min(count, most) for kind, most in queues.most.items()}).setting
    return {nic: setting for nic, setting in found.items() if setting}


def changes(nics: Nics, settings: Mapping[str, str]) -> list[Change]:
    now = {nic: nics.queues(nic).setting for nic in sorted(settings)}
    return [Change(QUEUES, nic, now[nic], settings[nic]) for nic in now if now[nic] not in ("", settings[nic])]


def _read_count(value: object, name: str) -> int | str:
    if (word := str(value).strip().lower()) in ALL_FUNCTIONS:
        return word
    try:
        if count := inputs.count(value, name):
            return count
    except Refusal:
        pass
    raise Refusal(
        f"{name} {quoted(value)} is not a number of queues. Give 1 or more, or one of {', '.join(ALL_FUNCTIONS)}."
    )


def _check(nic: str, queues: Queues, count: int, title: str) -> None:
    if not queues.most:
        raise Refusal(f"{title} cannot be set: ethtool shows no queues to change on {nic}. Leave that NIC out.")
    if count > (most := min(queues.most.values())):
        raise Refusal(f"{title} asks for {count} queues, and {nic} can have at most {most}. Give {most} or fewer.")


def _is_pattern(key: str) -> bool:
    return re.search(r"[*?\[]", key) is not None


def _matching(key: str, interfaces: Mapping[str, Interface]) -> list[str]:
    """A wildcard leaves out pods' interfaces and SR-IOV functions, which come and go."""
    if address := whole_address(key):
        return [name for name, each in interfaces.items() if each.address == address]
    if key not in interfaces:
        ports = (name for name, each in interfaces.items() if each.is_hardware and not each.is_virtual_function)
        return [name for name in ports if fnmatchcase(name, key)]
    names = [key]
    for name in names:  # The list grows as it is walked.
        names += [lower for lower in interfaces[name].lowers if lower in interfaces and lower not in names]
    return [name for name in names if interfaces[name].is_hardware] or [key]

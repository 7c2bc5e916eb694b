# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From a declaration to the options of kubelet_reserved."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from ...._core import inputs
from ...._core.declaration import Declaration, Reader, write_options
from ...._core.host import Host
from ...._core.layout import Layout
from ...._core.resolve import DECLARED
from ...hugepages.counts import OPTION as HUGEPAGES
from ..refusals.values import CHOICES
from .memory import system_memory
from .request import read_policy_options, read_timeout

POLICY_OPTIONS = "cpu_manager_policy_options"
MANAGERS = ("topology_manager_policy", "memory_manager_policy")
TIMEOUT = "kubelet_timeout"
OPTIONS: Mapping[str, Reader] = {
    POLICY_OPTIONS: read_policy_options,
    "topology_manager_policy": partial(inputs.choice, choices=CHOICES["topologyManagerPolicy"]),
    "memory_manager_policy": partial(inputs.choice, choices=("none", "static")),
    TIMEOUT: read_timeout,
}


def module_arguments(host: Host, declaration: Declaration, layout: Layout) -> dict[str, object]:
    settings = declaration.settings
    further = {name: settings.get(name) for name in MANAGERS}
    # Options that are only remembered must not stand in the way of a return to the policy `none`.
    if declaration.cpu_manager_policy == "static" or declaration.sources.get(POLICY_OPTIONS) == DECLARED:
        further[POLICY_OPTIONS] = settings.get(POLICY_OPTIONS)
    further["offer_hugepages"] = True if settings.get(HUGEPAGES) else None
    further["timeout"] = settings.get(TIMEOUT)
    return {
        "reserved_cpus": str(layout.reserved),
        "reserved_memory": write_options({"platform_memory": system_memory(host, declaration)})["platform_memory"],
        "cpu_manager_policy": declaration.cpu_manager_policy,
        "strict_reservation": declaration.strict_reservation,
        "cpu_cfs_quota": declaration.cfs_quota != "disabled" if "quota" in declaration.manage else None,
        **{name: value for name, value in further.items() if value is not None},
    }


def described(arguments: Mapping[str, object]) -> str:
    managers = (f"{name.partition('_')[0]} policy {arguments[name]}" for name in MANAGERS if name in arguments)
    pages = ["huge pages on offer"] if arguments.get("offer_hugepages") else []
    reserved = f"CPUs {arguments['reserved_cpus']} and memory reserved"
    return ", ".join([reserved, f"policy {arguments['cpu_manager_policy']}", *managers, *pages])

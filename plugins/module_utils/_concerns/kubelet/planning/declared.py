# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From a declaration to the options of kubelet_reserved."""

from __future__ import annotations

from ...._core.declaration import Declaration, write_options
from ...._core.host import Host
from ...._core.layout import Layout
from .memory import system_memory


def module_arguments(host: Host, declaration: Declaration, layout: Layout) -> dict[str, object]:
    return {
        "reserved_cpus": str(layout.reserved),
        "reserved_memory": write_options({"platform_memory": system_memory(host, declaration)})["platform_memory"],
        "cpu_manager_policy": declaration.cpu_manager_policy,
        "strict_reservation": declaration.strict_reservation,
        "cpu_cfs_quota": declaration.cfs_quota != "disabled" if "quota" in declaration.manage else None,
    }

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wording that several findings share."""

from __future__ import annotations

from .._core.cgroups import Cgroups, ancestors
from .kubelet.state import Origin, Settings


def cpuset_source(cgroups: Cgroups, path: str) -> str:
    """The file that gives a cgroup its CPUs: the outermost that would do so alone, or else its nearest limit."""
    cpusets = cgroups.cpusets
    chain = [each for each in (path, *ancestors(path)) if each in cpusets] or ["/"]
    effective = cpusets[chain[0]].effective
    limits = [each for each in chain if cpusets[each].configured]
    mount = "/sys/fs/cgroup" if cgroups.unified else "/sys/fs/cgroup/cpuset"
    if not limits:
        source = [each for each in chain if cpusets[each].effective == effective][-1].rstrip("/")
        return f"{mount}{source}/cpuset.{'cpus.effective' if cgroups.unified else 'effective_cpus'} is {effective}"
    source = next((each for each in reversed(limits) if cpusets[each].configured == effective), limits[0])
    return f"{mount}{source}/cpuset.cpus is {cpusets[source].configured}"


def setting_text(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={item}" for key, item in value.items())
    return str(value).lower() if isinstance(value, bool) else str(value)


def origin_text(field: str, origin: Origin) -> str:
    return f"{origin.path} sets {origin.flag or field} to {setting_text(origin.value)}"


def setting_lines(settings: Settings, *fields: str) -> list[str]:
    """Where each field is set, the winner first."""
    lines = []
    for field in fields:
        strongest_first = [origin_text(field, origin) for origin in reversed(settings.origins.get(field, ()))]
        if len(strongest_first) > 1:
            strongest_first[0] += ", which wins"
        lines += strongest_first or [f"No file or flag of the kubelet sets {field}"]
    return lines

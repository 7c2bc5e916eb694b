# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How host daemons are confined to a set of CPUs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from ..._core.cgroups import MACHINE_SLICES, Cgroups, ancestors, contains_pods, in_machine_slice, is_within
from ..._core.cpuset import CpuSet
from ..._core.process_groups import ProcessGroups
from ..cpusets.confinement import (
    EXCEPTION,
    OWN_CPUS,
    SHARED_CPUS,
    Confinement,
    allowed_by,
    configured,
    drop_in,
    drop_in_path,
    unit_of,
    with_followers,
)

PLATFORM_CPUSET = "/platform"
_DAEMON_CGROUPS = ("/system.slice", "/user.slice", "/init.scope")
_ALL_SERVICES = drop_in_path("service", SHARED_CPUS)
_DOCKER_SCOPES = drop_in_path("docker-.scope", SHARED_CPUS)
_PODMAN_SCOPES = drop_in_path("libpod-.scope", SHARED_CPUS)


def confine_unified(
    cpus: CpuSet, cgroups: Cgroups, groups: ProcessGroups, installed: Collection[str], drop_ins: Mapping[str, str]
) -> Confinement:
    """Narrow each top-level slice. One that contains something exempt stays wide, and its other units are narrowed.

    `installed` names the exempt services that could start; `drop_ins` are our files as they stand.
    """
    online = cgroups.cpusets["/"].effective
    running = {process.cgroup for process in (*groups.exempt, *groups.pods, *groups.vms)}
    spared = {*running, *cgroups.pod_roots, *(f"/system.slice/{unit}" for unit in installed)}
    wide = {parent for path in spared for parent in (path, *ancestors(path))}
    result = Confinement()
    for cgroup in {*_DAEMON_CGROUPS, *(process.cgroup for process in groups.daemons)}:
        for path in filter(_may_narrow, [*reversed(list(ancestors(cgroup))), cgroup]):
            if path in cgroups.cpusets and path != "/":
                result.cpus[path] = online if path in wide else cpus
            if path not in wide:
                break
    lasting = (path for path in result.cpus if path.count("/") == 1 or _is_machine_service(path))
    # Named even while nobody is logged in, so that the first session is confined too.
    for path in {*_DAEMON_CGROUPS, *lasting}:
        if unit := unit_of(path):
            result.files[drop_in_path(unit, OWN_CPUS)] = drop_in(unit, online if path in wide else cpus)
    shared = _shared_drop_ins(cpus, spared, cgroups) if wide.intersection(result.cpus) else {}
    result.files.update({path: None for path in drop_ins if path.endswith(SHARED_CPUS) and not contains_pods(path)})
    result.files.update(shared)
    if _PODMAN_SCOPES in drop_ins or any("/libpod-" in path for path in result.cpus):
        result.files.update(_podman_drop_ins(cpus, spared))
    # Deleting a drop-in widens nothing, so the units that it confined are given the full list.
    confined_to = allowed_by(drop_ins.get(_ALL_SERVICES))
    for path, had in configured(cgroups).items():
        if confined_to and had == confined_to and path not in result.cpus and unit_of(path) and not contains_pods(path):
            result.cpus[path] = cpus if shared and path not in wide else online
    return result


def confine_legacy(cpus: CpuSet, cgroups: Cgroups, groups: ProcessGroups, has_docker: bool) -> Confinement:
    """One cpuset adopts every daemon, PID 1 too, so that new services are born in it. Docker's own is narrowed."""
    spared = {*cgroups.pod_roots, *(process.cpuset for process in (*groups.pods, *groups.vms))}
    spared |= {process.cpuset for process in groups.exempt}
    tops = {PLATFORM_CPUSET, *(["/docker"] if has_docker else [])}
    result = Confinement()
    for process in groups.daemons:
        top = _legacy_top(process.cpuset)
        if top == PLATFORM_CPUSET or (top != "/" and not any(is_within(path, top) for path in spared)):
            tops.add(top)
        elif not process.name.startswith("runc:["):  # That one is on its way into a container's cpuset.
            result.moves[process.pid] = PLATFORM_CPUSET
    result.moves.update({process.pid: "/" for process in groups.exempt if process.cpuset == PLATFORM_CPUSET})
    current = configured(cgroups)
    for top in tops:
        result.cpus.update(with_followers(top, cpus, current))
    return result


def _legacy_top(cpuset: str) -> str:
    """The cpuset to narrow for a process in this one. Beside VMs, that is its container's own."""
    return next(filter(_may_narrow, [*reversed(list(ancestors(cpuset))), cpuset or "/"]), "/")


def _may_narrow(path: str) -> bool:
    """The next VM starts in machine.slice, or in a slice below it, so only the containers in those are narrowed."""
    return not in_machine_slice(path) or not (path in MACHINE_SLICES or path.endswith(".slice"))


def _is_machine_service(path: str) -> bool:
    return in_machine_slice(path) and path.endswith(".service")


def _podman_drop_ins(cpus: CpuSet, spared: Collection[str]) -> dict[str, str]:
    exempt = {part for path in spared for part in path.split("/") if fnmatchcase(part, "libpod-*.scope")}
    return {_PODMAN_SCOPES: drop_in("scope", cpus), **{drop_in_path(unit, SHARED_CPUS): EXCEPTION for unit in exempt}}


def _shared_drop_ins(cpus: CpuSet, spared: Collection[str], cgroups: Cgroups) -> dict[str, str]:
    files = {_ALL_SERVICES: drop_in("service", cpus)}
    # Under cri-dockerd, pods' containers are Docker scopes too.
    if not any(contains_pods(path) and "/docker-" in path for path in cgroups.cpusets):
        files[_DOCKER_SCOPES] = drop_in("scope", cpus)
    units = {unit for path in spared for part in (path, *ancestors(path)) if (unit := unit_of(part))}
    of_docker = ("docker-",) if _DOCKER_SCOPES in files else ()
    exceptions = (unit for unit in sorted(units) if unit.endswith(".service") or unit.startswith(of_docker))
    return {**files, **{drop_in_path(unit, SHARED_CPUS): EXCEPTION for unit in exceptions}}

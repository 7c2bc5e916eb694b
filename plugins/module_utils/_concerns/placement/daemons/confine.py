# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How host daemons are confined to a set of CPUs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from ...._core.cgroups import (
    MACHINE_SLICES,
    PLATFORM_CPUSET,
    Cgroups,
    ancestors,
    contains_pods,
    in_machine_slice,
    is_within,
)
from ...._core.changes import CPUSET
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.process_groups import ProcessGroups
from ...._host.host import Host
from ...._system import record, systemd
from ...._system.machine import Machine
from ...._system.units import is_defined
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
from .spared_services import cgroup_of, start_drop_ins

_DOCKER = "/docker"
_DAEMON_CGROUPS = ("/system.slice", "/user.slice", "/init.scope")
_ALL_SERVICES = drop_in_path("service", SHARED_CPUS)
_DOCKER_SCOPES = drop_in_path("docker-.scope", SHARED_CPUS)
_PODMAN_SCOPES = drop_in_path("libpod-.scope", SHARED_CPUS)


def confine_daemons(
    machine: Machine, host: Host, cgroups: Cgroups, cpus: CpuSet, exempt: Collection[str], drop_ins: Mapping[str, str]
) -> Confinement:
    """`drop_ins` are our files as they stand."""
    groups = host.groups(exempt)
    services = (unit for unit in exempt if unit.endswith(".service") and is_defined(machine, unit))
    installed = {unit: cgroup_of(machine, unit) for unit in services}
    ours = {cpus, platform_in_force(cgroups, drop_ins)} - {NO_CPUS}
    given_back = _narrowed_by_us(machine, cgroups, groups, ours)
    if cgroups.unified:
        result = _confine_unified(cpus, cgroups, groups, installed.values(), drop_ins, given_back)
    else:
        result = _confine_legacy(cpus, cgroups, groups, systemd.is_installed(machine, "docker.service"), given_back)
        result.files.update(_without_shared(drop_ins))
    result.files.update(start_drop_ins(machine, host, groups, installed, cpus, {*ours, host.topology.online}, drop_ins))
    return result


def platform_in_force(cgroups: Cgroups, drop_ins: Mapping[str, str]) -> CpuSet:
    """The list that we last gave the daemons. Empty before the first time."""
    if cgroups.unified:
        return allowed_by(drop_ins.get(drop_in_path("init.scope", OWN_CPUS)))
    return configured(cgroups).get(PLATFORM_CPUSET, NO_CPUS)


def _narrowed_by_us(
    machine: Machine, cgroups: Cgroups, groups: ProcessGroups, ours: Collection[CpuSet]
) -> dict[str, CpuSet]:
    """The cgroups that we took for a daemon's, and that now hold a VM or an exempt process: what each had before."""
    homes = {path for each in (*groups.vms, *groups.exempt) for path in (each.cpuset, *ancestors(each.cpuset))}
    current, online = configured(cgroups), cgroups.cpusets["/"].effective
    narrow = {path for path in homes - {"/", PLATFORM_CPUSET, *_DAEMON_CGROUPS} if current.get(path) in ours}
    entries = record.load(machine).of_kind(CPUSET) if narrow else ()
    before = {each.target: CpuSet.parse(each.original or "") & online for each in entries if each.target in narrow}
    return {path: online if had in (NO_CPUS, *ours) else had for path, had in before.items()}


def _confine_unified(
    cpus: CpuSet,
    cgroups: Cgroups,
    groups: ProcessGroups,
    installed: Collection[str],
    drop_ins: Mapping[str, str],
    given_back: Mapping[str, CpuSet],
) -> Confinement:
    """Narrow each top-level slice. One that contains something exempt stays wide, and its other units are narrowed.

    `installed` has the cgroups of the exempt services that could start.
    """
    online = cgroups.cpusets["/"].effective
    running = {process.cgroup for process in (*groups.exempt, *groups.pods, *groups.vms)}
    spared = {*running, *cgroups.pod_roots, *installed}
    wide = {parent for path in spared for parent in (path, *ancestors(path))}
    current, ours = {**configured(cgroups), **given_back}, (cpus, platform_in_force(cgroups, drop_ins))
    always_wide = {*_DAEMON_CGROUPS, *(parent for root in cgroups.pod_roots for parent in ancestors(root))}

    def widened(path: str) -> CpuSet:
        """A list that someone chose stays, with room for the daemons that share it."""
        had = current.get(path)
        return had | cpus if had and had not in ours and path not in always_wide else online

    result = Confinement(cpus=dict(given_back))
    for cgroup in {*_DAEMON_CGROUPS, *(process.cgroup for process in groups.daemons)}:
        for path in filter(_may_narrow, [*reversed(list(ancestors(cgroup))), cgroup]):
            if path in cgroups.cpusets and path != "/":
                result.cpus[path] = widened(path) if path in wide else cpus
            if path not in wide:
                break
    lasting = (path for path in result.cpus if path.count("/") == 1 or _is_machine_service(path))
    # Named even while nobody is logged in, so that the first session is confined too.
    for path in {*_DAEMON_CGROUPS, *lasting}:
        if unit := unit_of(path):
            result.files[drop_in_path(unit, OWN_CPUS)] = drop_in(
                unit, result.cpus.get(path, online if path in wide else cpus)
            )
    shared = _shared_drop_ins(cpus, spared, cgroups) if wide.intersection(result.cpus) else {}
    result.files.update(_without_shared(drop_ins))
    result.files.update(shared)
    if _PODMAN_SCOPES in drop_ins or any("/libpod-" in path for path in result.cpus):
        result.files.update(_podman_drop_ins(cpus, spared))
    # Deleting a drop-in widens nothing, so the units that it confined are given the full list.
    for path in _confined_singly(cgroups, drop_ins):
        result.cpus.setdefault(path, cpus if shared and path not in wide else online)
    return result


def _confined_singly(cgroups: Cgroups, drop_ins: Mapping[str, str]) -> list[str]:
    given = allowed_by(drop_ins.get(_ALL_SERVICES))
    paths = (path for path, had in configured(cgroups).items() if given and had == given)
    return [path for path in paths if unit_of(path) and not contains_pods(path)]


def _without_shared(drop_ins: Mapping[str, str]) -> dict[str, None]:
    """Pods have a drop-in of the same name, for slices."""
    return {path: None for path in drop_ins if path.endswith(SHARED_CPUS) and ".slice.d/" not in path}


def _confine_legacy(
    cpus: CpuSet, cgroups: Cgroups, groups: ProcessGroups, has_docker: bool, given_back: Mapping[str, CpuSet]
) -> Confinement:
    """One cpuset adopts every daemon, PID 1 too, so that new services are born in it. Docker's own is narrowed."""
    spared = {*cgroups.pod_roots, *(process.cpuset for process in (*groups.pods, *groups.vms))}
    spared |= {process.cpuset for process in groups.exempt}
    # With a VM or a poll thread in one of Docker's containers, the others are narrowed singly.
    docker_is_wide = any(is_within(path, _DOCKER) for path in spared)
    tops = {PLATFORM_CPUSET, *([_DOCKER] if has_docker and not docker_is_wide else [])}
    result = Confinement()
    for process in groups.daemons:
        top = _legacy_top(process.cpuset)
        if top == _DOCKER and docker_is_wide:
            top = "/".join(process.cpuset.split("/")[:3])
        if top == PLATFORM_CPUSET or (top != "/" and not any(is_within(path, top) for path in spared)):
            tops.add(top)
        elif not process.name.startswith("runc:["):  # That one is on its way into a container's cpuset.
            result.moves[process.pid] = PLATFORM_CPUSET
    result.moves.update(
        {process.pid: "/" for process in (*groups.exempt, *groups.vms) if process.cpuset == PLATFORM_CPUSET}
    )
    current = configured(cgroups)
    for path, had in sorted(given_back.items()):
        result.cpus.update(with_followers(path, had, current))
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

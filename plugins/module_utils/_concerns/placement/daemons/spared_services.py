# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How a service that keeps a wide cpuset starts: an exempt one, or one that runs a VM or a poll thread."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Mapping, Sequence

from ...._core.cpuset import CpuSet
from ...._core.process_groups import ProcessGroups
from ...._core.processes import Process
from ...._host.host import Host
from ...._system import systemd, unit_cpus
from ...._system.machine import Machine
from ...._system.program import Unit, command
from ...._system.systemd import HEADER
from ...._system.units import is_defined
from ..cpusets.confinement import SHARED_CPUS, drop_in_path, unit_of_drop_in
from .exempt_threads import container_starters, maskable
from .own_cpus import DAEMON_SLICES, slice_path

# Later runs read these lines, and so spare the service before it has started.
_RUNS_VM = "# This service runs a virtual machine.\n"
_POLLS = "# This service runs a poll thread.\n"
_HIDES = "# This file hides the wider drop-in of the same name.\n"
_START_UP_TICKS = 6000  # A minute.
_RELEASE = "coresplit-release.service"
_RECAPTURE = "coresplit-recapture.service"


def found_services(groups: ProcessGroups) -> dict[str, str]:
    """Those that run a VM or a poll thread now, each with the line that says so."""
    found = {_service(process): _POLLS for process in groups.exempt if process.poll_threads}
    for vm in groups.vms:
        # One that has run for long before the VM, as sshd or cron has, only happened to start it.
        older = (each.started for each in (*groups.exempt, *groups.daemons) if each.cgroup == vm.cgroup)
        if vm.looks_like_vm and vm.started - min(older, default=vm.started) < _START_UP_TICKS:
            found[_service(vm)] = _RUNS_VM
    return {unit: line for unit, line in found.items() if unit}


def remembered_services(machine: Machine, host: Host, drop_ins: Mapping[str, str], at_boot: bool = False) -> list[str]:
    """Those that were found earlier and are stopped. At boot, one that runs may not have got that far yet."""
    running = set() if at_boot else set(map(_service, host.processes or ()))
    units = (unit_of_drop_in(path) for path, text in drop_ins.items() if _mark(text))
    return [unit for unit in units if unit not in running and is_defined(machine, unit)]


def exempt_services(machine: Machine, host: Host, drop_ins: Mapping[str, str]) -> list[str]:
    """Those that our files spare now. One that runs a pod, a VM or a poll thread is found again by itself."""
    groups = host.groups(())
    found = {unit for process in (*groups.pods, *groups.vms) for unit in process.units}
    named = (unit_of_drop_in(path) for path, text in drop_ins.items() if path.endswith(SHARED_CPUS) and not _mark(text))
    services = (unit for unit in named if unit.endswith(".service") and unit not in found)
    return [*services, *remembered_services(machine, host, drop_ins)]


def cgroup_of(machine: Machine, service: str) -> str:
    """Where it would start."""
    family, at, _ = service.partition("@")
    default = "system-" + family.replace("-", "\\x2d") + ".slice" if at else "system.slice"
    named = [line.value for line in unit_cpus.own_lines(machine, service) if line.key == "Slice"]
    return posixpath.join(slice_path(named[-1] if named and named[-1] else default), service)


def start_drop_ins(
    machine: Machine,
    host: Host,
    groups: ProcessGroups,
    exempt: Mapping[str, str],
    platform: CpuSet,
    ours: Collection[CpuSet],
    drop_ins: Mapping[str, str],
) -> dict[str, str]:
    """`exempt` has the cgroup of each installed exempt service. `ours` are the lists that we may have given a unit."""
    running = {_service(process): process.cgroup for process in maskable(host, groups) if _service(process)}
    found, starters = found_services(groups), container_starters(host, groups)
    starters.update(map(_service, groups.vms))
    files = {}
    for unit, cgroup in {**dict.fromkeys(found, ""), **exempt, **running}.items():
        path = drop_in_path(unit, SHARED_CPUS)
        mark = _mark(drop_ins.get(path, "")) if unit in exempt else found.get(unit, "")
        is_masked = mark != _RUNS_VM and unit not in starters and not _names_cpus(machine, cgroup, ours)
        if mark or is_masked:
            # With no empty assignment first, a CPUAffinity that the unit gets later is added, and not lost.
            files[path] = HEADER + _HIDES + mark + (f"[Service]\nCPUAffinity={platform}\n" if is_masked else "")
    return files


def way_out_units(cpuset_root: str, exempt: Sequence[str]) -> list[Unit]:
    """On v1 a service is born in PID 1's cpuset, where an exempt unit's own CPUAffinity may not even be allowed."""
    release = f"""[Unit]
Description=Let an exempt unit start outside the platform cpuset

[Service]
Type=oneshot
ExecStart=-/bin/sh -c "echo 1 > {cpuset_root}/cgroup.procs"
"""
    recapture = f"""[Unit]
Description=Return daemons to the platform cpuset once an exempt unit has started
StartLimitIntervalSec=0

[Service]
Type=simple
ExecStart={command("daemons")}
SyslogIdentifier=coresplit
"""
    hook = f"""[Unit]
Wants={_RELEASE} {_RECAPTURE}
After={_RELEASE}
Before={_RECAPTURE} {systemd.BOOT_SERVICE}
"""
    hooks = (Unit(f"{unit}.d/coresplit-way-out.conf", hook) for unit in exempt)
    return [Unit(_RELEASE, release), Unit(_RECAPTURE, recapture), *hooks]


def _names_cpus(machine: Machine, cgroup: str, ours: Collection[CpuSet]) -> bool:
    """Whether the unit, or a slice of it, has CPUs of its own. A mask outside those would fail its start."""
    for unit in (part for part in cgroup.split("/") if part.endswith((".slice", ".service"))):
        lines = unit_cpus.own_lines(machine, unit) if unit not in DAEMON_SLICES else []
        if any(each.key != "ExecStartPost" for each in unit_cpus.mask_settings(lines)):
            return True
        for each in unit_cpus.in_force(lines, "AllowedCPUs"):
            if not (each.path.startswith("/run/") and unit_cpus.cpus_of([each]) in ours):
                return True
    return False


def _mark(text: str) -> str:
    return next((line for line in (_RUNS_VM, _POLLS) if line in text), "")


def _service(process: Process) -> str:
    """Empty outside the host's own services."""
    unit = "".join(process.host_units[-1:])
    return unit if unit.endswith(".service") and not unit.startswith("user@") else ""

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the host's own work: daemons, and the other tools that place them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...._core.cgroups import Cgroups, contains_pods
from ...._core.cpuset import CpuSet
from ...._core.findings import ERROR, INFO, WARNING, Problem, Unchecked, check
from ...._core.pods import Pod
from ...._core.processes import Process
from ...._core.sample import Sample
from ...._core.tuning import Assignment, Tuning
from ...._core.wording import counted, plain, some
from ...._host.audit_context import AuditContext
from ...._host.distributions.registry import distribution_of
from ...._host.distributions.shell import word
from ...._host.evidence import cpuset_source
from ...._host.host import KUBELET_STATE, THREADS
from ... import remedies
from .exempt_threads import find_moves

_DAEMON_HOMES = ("/system.slice", "/user.slice", "/init.scope", "/docker")
_SATURATED_PERCENT = 85
_IDLE_PERCENT = 30
_TOP_CONSUMERS = 5
_WAIT = "# The platform has spread its tasks for a boot or a failover, and pulls them back by itself."


@check("daemons-off-platform", ERROR)
def daemons_off_platform(context: AuditContext) -> Problem | None:
    """Host daemons or Docker's own containers may run outside the platform CPUs. VMs do not count, nor do an
    exempt unit's poll threads and the CPUs that it chose.
    It is info while the platform floats its tasks for a boot or a failover, until that marker is stale."""
    host, platform = context.host, context.layout.platform
    if context.groups and context.groups.daemons:
        strays = [process for process in _daemons(context) if process.cpus - platform]
        who, evidence = counted(len(strays), "host process"), _process_lines(strays)
    else:
        who, evidence = "Host daemons", _slice_lines(context, host.cgroups) if host.cgroups else []
    if not evidence:
        context.require("processes")
        context.require_whole(THREADS)
        return None
    message = f"{who} may run outside platform CPUs {platform}."
    if context.in_transition:
        return Problem(message, evidence, _WAIT, INFO)
    if host.distribution and host.distribution.stale_marker:
        evidence.insert(
            0, f"{host.distribution.stale_marker} is stale: {host.distribution.title} never pulled its tasks back"
        )
    return Problem(message, evidence, remedies.live_fix(context, "daemons"))


@check("daemon-on-exclusive-cpu", WARNING, "pods", "processes")
def daemon_on_exclusive_cpu(context: AuditContext, pods: Iterable[Pod], _: object) -> Problem | None:
    """A host daemon may run on a CPU that the kubelet gave to one container alone."""
    holders = [(pod, container) for pod in pods for container in pod.containers if container.exclusive]
    exclusive = CpuSet.union(container.exclusive for _, container in holders)
    strays = [process for process in _daemons(context) if process.cpus & exclusive]
    if not strays:
        if context.may_be_static:
            context.require_whole(KUBELET_STATE)
        return None
    shared = CpuSet.union(process.cpus for process in strays) & exclusive
    message = f"{counted(len(strays), 'host process')} may run on exclusive CPUs {shared}."
    owners = some(f"{pod.title} ({each.exclusive})" for pod, each in holders if each.exclusive & shared)
    evidence = [f"The kubelet's checkpoint gives them to {owners}", *_process_lines(strays)]
    if context.in_transition:
        return Problem(message, evidence, _WAIT, INFO)
    return Problem(message, evidence, remedies.live_fix(context, "daemons"))


@check("competing-writer", WARNING, "tuning")
def competing_writer(context: AuditContext, tuning: Tuning) -> Problem | None:
    """Another tool places tasks or interrupts, and will undo the split or trap pods: a running TuneD whose profile
    isolates cores, an irqbalance that may use other CPUs than the platform's, or a mask on PID 1 or a container
    runtime, from `CPUAffinity`, `systemd.cpu_affinity`, `taskset` or `numactl`. It is info where the mask is the
    platform's own."""
    writers, fixes = [], []
    evidence: list[str] = []
    if tuning.tuned and context.tuned_may_run:
        writers.append("TuneD")
        evidence += map(str, tuning.tuned)
        fixes += ["# On the host, take these settings out of the TuneD profile, or turn it off:", "tuned-adm off"]
    owner = distribution_of(context.host)
    regenerated = [each for each in tuning.affinities if owner.owns_kubelet and owner.rewrites(each.path)]
    if editable := [each for each in tuning.affinities if each not in regenerated]:
        writers.append("systemd's CPUAffinity")
        fixes += _unpin(editable)
    evidence += map(str, tuning.affinities)
    lasting = [f"# Editing {plain(each.path)} would not last: it {owner.generator}." for each in regenerated]
    irqbalance = context.host.interrupts.irqbalance if context.host.interrupts else None
    others = context.host.topology.online - context.layout.platform
    if irqbalance and irqbalance.running and not others <= irqbalance.avoids:
        writers.append("irqbalance")
        evidence.append(f"{irqbalance.path} bans {irqbalance.banned or 'no CPUs'}, and not all of {others}")
    if not writers:
        if regenerated:
            return Problem(f"{owner.title} pins systemd or the runtime itself.", evidence, "\n".join(lasting), INFO)
        context.require("processes")
        return None
    fixes += [
        *lasting,
        "# On the controller:",
        remedies.converge(context, "irqs" if "irqbalance" in writers else "pods"),
    ]
    return Problem(f"Other tools place tasks or interrupts here: {', '.join(writers)}.", evidence, "\n".join(fixes))


@check("platform-saturated", WARNING, "sample")
def platform_saturated(context: AuditContext, sample: Sample) -> Problem | None:
    """During the sample, platform CPUs were at least 85% busy while application CPUs were at most 30% busy. The host
    needs psutil for this."""
    layout, load = context.layout, sample.load
    if load is None:
        raise Unchecked("psutil is not installed on the host")
    platform, application = load.mean(layout.platform), load.mean(layout.application)
    if platform < _SATURATED_PERCENT or application > _IDLE_PERCENT:
        return None
    top = [each for each in load.consumers if each.cpu in layout.platform][:_TOP_CONSUMERS]
    more = sum(1 for core in context.host.topology.cores if core.cpus & layout.platform) + 1
    return Problem(
        f"Platform CPUs {layout.platform} were {platform:.0f}% busy for {sample.seconds:g} s, "
        f"and application CPUs {application:.0f}%.",
        [f"{each.name} (PID {each.pid}) used {each.percent:.0f}% of a CPU" for each in top],
        "# If these are trapped pods, converge frees them. If they are daemons, see what one more core would take:\n"
        + remedies.converge(context, "daemons", "--check", "--diff", "-e", _with_platform_cores(more)),
    )


def _daemons(context: AuditContext) -> list[Process]:
    """With the threads of exempt units that have no CPUs of their own."""
    host, exempt = context.host, context.declaration.exempt_units
    moves = find_moves(host, exempt, host.facts.get("daemons") or (), context.layout.platform)
    loose = (replace(move.process, masks={move.before: move.tids}) for move in moves)
    return [*(context.groups.daemons if context.groups else ()), *loose]


def _unpin(settings: Sequence[Assignment]) -> list[str]:
    lines = ["# On the host:"]
    if paths := dict.fromkeys(each.path for each in settings if each.key == "CPUAffinity"):
        lines.append(f"sed -i '/^[[:space:]]*CPUAffinity/d' {' '.join(map(word, paths))}")
    for each in settings:
        if each.key.startswith("Exec"):
            lines.append(f"# Take {each.value.split()[0]} out of {each.key} in {plain(each.path)}.")
        elif each.key != "CPUAffinity":
            lines.append(f"# Take {each.key} off the kernel's command line.")
    return [*lines, "systemctl daemon-reload"]


def _with_platform_cores(count: int) -> str:
    return f'{{"coresplit_platform_cores": {count}, "coresplit_platform_cpus": null}}'


def _process_lines(processes: Iterable[Process]) -> list[str]:
    groups: dict[tuple[str, CpuSet], list[str]] = {}
    for process in processes:
        groups.setdefault((process.cgroup, process.cpus), []).append(process.title)
    return [f"{some(titles)} in {cgroup} may run on CPUs {cpus}" for (cgroup, cpus), titles in groups.items()]


def _slice_lines(context: AuditContext, cgroups: Cgroups) -> list[str]:
    """For a host whose processes are not known. A slice that holds an exempt unit is judged by its other units."""
    exempt, paths = context.declaration.exempt_units, []
    for home in _DAEMON_HOMES:
        units = [path for path in cgroups.below(home) if posixpath.dirname(path) == home and not contains_pods(path)]
        others = [path for path in units if posixpath.basename(path) not in exempt]
        paths += [home] if others == units else others
    return [
        f"{cpuset_source(cgroups, path)}, so {path} may run on CPUs {cgroups.cpusets[path].effective}"
        for path in paths
        if path in cgroups.cpusets and cgroups.cpusets[path].effective - context.layout.platform
    ]

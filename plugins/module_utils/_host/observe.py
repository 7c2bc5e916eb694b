# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the parts of a host that concerns share. One that cannot be read is left out, with the reason."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._core.errors import SplitError
from .._system import cgroups, devices, processes, record, sysfs
from .._system.machine import Machine
from . import apiserver, pods, roots
from .distributions import registry as distributions
from .host import KUBELET_CONFIG, Host
from .irqs import kernel as irqs
from .kubelet import locate
from .kubelet.version import with_version

T = TypeVar("T")


def observe(machine: Machine, *, api: bool = True, interrupts: bool = True, version: bool = False) -> Host:
    """`version` has the kubelet's program asked where no record of the host tells, which is slow."""
    gaps: dict[str, str] = {}
    faults: dict[str, SplitError] = {}

    def part(name: str, read: Callable[[], T | None], if_absent: str = "") -> T | None:
        try:
            found = read()
        except SplitError as error:
            gaps[name], faults[name] = str(error), error
            return None
        if found is None and if_absent:
            gaps[name] = if_absent
        return found

    topology = sysfs.read_topology(machine)
    tree = part("cgroups", lambda: cgroups.read_cgroups(machine, topology.online), "there is no cgroup tree")
    tasks = part("processes", lambda: processes.read_processes(machine, topology.online), "/proc lists no process")
    kubelet = part("kubelet", lambda: locate.read_kubelet(machine, tasks), "no kubelet was found")
    kubelet = with_version(machine, kubelet) if kubelet and version else kubelet
    if kubelet and kubelet.unread_file:
        gaps[KUBELET_CONFIG] = f"the kubelet runs in a container, and the host has no {kubelet.unread_file}"
    if tree and kubelet:
        own_roots = (*kubelet.traits.pod_roots, *kubelet.traits.platform_pod_roots)
        tree = tree.of_kubelet(str(kubelet.settings.values.get("cgroupRoot") or "/"), own_roots)
    running = part("pods", lambda: pods.read_pods(machine, tree, kubelet) if tree else None, "there is no cgroup tree")
    node = part(
        "node",
        lambda: apiserver.read_node(machine, kubelet) if api and kubelet else None,
        "the API server was not asked",
    )
    specs = part("pod_specs", lambda: pods.read_pod_specs(machine, running or (), node, kubelet))
    state = part("applied", lambda: record.load(machine)) or record.Record()
    host = Host(
        name=machine.value("/proc/sys/kernel/hostname") or machine.value("/etc/hostname") or "",
        topology=topology,
        memory=part("memory", lambda: sysfs.read_memory(machine), "/proc/meminfo is missing"),
        cgroups=tree,
        processes=tasks,
        kubelet=kubelet,
        pods=running,
        pod_specs=specs or (),
        node=node,
        interrupts=part("interrupts", lambda: irqs.read_interrupts(machine) if interrupts else None, "no /proc/irq"),
        devices=devices.read_devices(machine) if interrupts else {},
        distribution=part("distribution", lambda: distributions.read_state(machine)),
        applied=state.applied,
        kept=state.kept,
        gaps=gaps,
        faults=faults,
    )
    return roots.complete(machine, host)

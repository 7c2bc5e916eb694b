# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Setting quotas so that they last: systemd undoes a direct write at a reload, and a runtime at its next update."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._core.cpuset import MAX_CPUS
from ..._core.errors import Failure
from ..._core.pods import DEFAULT_PERIOD_US
from ..._host.kubelet.state import Kubelet
from ..._system import cgroups, cri, systemd
from ..._system.bandwidth import NESTED, Quota, read_bandwidth, read_nested_bandwidth, write_quota
from ..._system.machine import Machine
from .levels import Update, in_safe_order


@dataclass
class Outcome:
    gone: list[Update] = field(default_factory=list)  # Their cgroups ended meanwhile.
    missed: list[Update] = field(default_factory=list)  # The kernel does not show them.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def write_quotas(machine: Machine, kubelet: Kubelet | None, updates: Sequence[Update]) -> Outcome:
    """Try every update, then read each back from the kernel."""
    base, unified = cgroups.mount(machine, "cpu"), cgroups.version(machine) == "v2"
    socket = cri.find_socket(machine, kubelet.runtime_endpoint if kubelet else None)
    outcome = Outcome()
    rising, containers, falling = in_safe_order(updates)
    if containers and not socket:
        outcome.warnings.append(
            "The container runtime's socket was not found, so containers' quotas were set without it. "
            "It may put its own back when it next updates them."
        )
    for batch in filter(None, (rising, containers, falling)):
        try:
            if socket and batch is containers:
                _update_containers(machine, socket, base, unified, batch)
            else:
                _write_cgroups(machine, base, unified, batch)
        except Failure as error:
            outcome.errors.append(str(error))
    for update in updates:
        folder = base + update.level.cgroup
        read = read_nested_bandwidth if update.level.container else read_bandwidth
        found = Quota.of(read(machine, folder, unified))
        if not machine.is_folder(folder):
            outcome.gone.append(update)
        elif not found.matches(update.quota):
            outcome.missed.append(update)
    return outcome


def _update_containers(machine: Machine, socket: str, base: str, unified: bool, updates: Sequence[Update]) -> None:
    def tell_runtime(batch: Sequence[Update], of_crun: Sequence[Update]) -> None:
        resources = {
            each.level.container.id: _resources(machine, each, each in of_crun)
            for each in batch
            if each.level.container
        }
        cri.update_containers(machine, socket, resources)

    def is_tighter(update: Update) -> bool:
        now = Quota.of(read_bandwidth(machine, base + update.level.cgroup, unified))
        return not update.quota.limited and update.level.quota.exceeds(now)

    of_crun = [each for each in updates if machine.is_folder(base + each.level.cgroup + NESTED)]
    try:
        tell_runtime(updates, of_crun)
    finally:
        # crun can be told to make no nested cgroup. Then only the overflow gives it away.
        if overflowed := list(filter(is_tighter, updates)):
            tell_runtime(overflowed, overflowed)
    # No crun takes a quota off the systemd scope, and under CRI-O it takes none off the nested cgroup either.
    _write_cgroups(machine, base, unified, [each for each in (*of_crun, *overflowed) if not each.quota.limited])


def _resources(machine: Machine, update: Update, of_crun: bool) -> cri.Resources:
    quota, cgroup = update.quota, update.level.cgroup
    cpus = None
    if posixpath.basename(cgroup).startswith("crio-"):
        # From an update with no CPUs, CRI-O leaves a container that has shared CPUs too with only those.
        folder = cgroups.mount(machine, "cpuset") + cgroup
        cpus = machine.value(f"{folder}{NESTED}/cpuset.cpus") or machine.value(f"{folder}/cpuset.cpus")
    if quota.limited:
        return cri.Resources(cpus=cpus, quota_us=quota.quota_us, period_us=quota.period_us)
    return cri.Resources(cpus=cpus, quota_us=crun_unlimited(update.level.quota.period_us) if of_crun else -1)


def crun_unlimited(period_us: int) -> int:
    """A quota that means "none" to every crun, for containerd to keep and send again at each later update.

    Any negative quota does that, but crun 1.11 to 1.21 also multiplies it by a million, unsigned, for the systemd
    scope. There -1 wraps to 1% of a CPU, and this number to more CPUs than a host can have.
    """
    return MAX_CPUS * period_us - 2**64 // 10**6


def _write_cgroups(machine: Machine, base: str, unified: bool, updates: Sequence[Update]) -> None:
    refused = []
    for update in updates:
        folder = base + update.level.cgroup
        try:
            if update.level.container and machine.is_folder(folder + NESTED):
                write_quota(machine, folder + NESTED, unified, update.quota)
            if not (folder.endswith((".slice", ".scope")) and systemd.is_running(machine)):
                write_quota(machine, folder, unified, update.quota)
            elif machine.is_folder(folder):  # systemd would keep settings for a slice that has ended.
                systemd.set_property(machine, posixpath.basename(folder), *_properties(update.quota))
        except (OSError, Failure) as error:
            refused.append(f"{update.level.cgroup} refused: {str(error).rstrip('.')}.")
    if refused:
        raise Failure(refused[0])


def _properties(quota: Quota) -> list[str]:
    if quota.quota_us is None:
        return ["CPUQuota="]
    # A reload cuts the quota to a whole percent, so round up first, as the kubelet does.
    percent = -(-quota.quota_us * 100 // quota.period_us)
    period = [] if quota.period_us == DEFAULT_PERIOD_US else [f"CPUQuotaPeriodSec={quota.period_us}us"]
    return [*period, f"CPUQuota={percent}%"]

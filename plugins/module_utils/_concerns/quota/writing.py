# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Setting quotas so that they last: systemd undoes a direct write at a reload, and a runtime at its next update."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._core.errors import Failure
from ..._core.kubelet.state import Kubelet
from ..._core.pods import DEFAULT_PERIOD_US
from ..._core.quota import Quota
from ..._system import cgroups, cri, systemd
from ..._system.bandwidth import NESTED, read_bandwidth, read_nested_bandwidth, write_quota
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
    socket = cri.find_socket(machine, kubelet)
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
                _update_containers(machine, socket, batch)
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


def _update_containers(machine: Machine, socket: str, updates: Sequence[Update]) -> None:
    resources = {
        each.level.container.id: cri.Resources(
            quota_us=each.quota.quota_us or -1, period_us=each.quota.period_us if each.quota.limited else None
        )
        for each in updates
        if each.level.container
    }
    cri.update_containers(machine, socket, resources)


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

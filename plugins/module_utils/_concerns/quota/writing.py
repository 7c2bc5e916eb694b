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
from ..._system import bus, cgroups, cri
from ..._system.bandwidth import NESTED, read_bandwidth, read_nested_bandwidth, write_quota
from ..._system.machine import Machine
from .levels import Update, in_safe_order

_PERCENT_US = 10_000  # One percent of a CPU, in microseconds a second.


@dataclass
class Outcome:
    gone: list[Update] = field(default_factory=list)  # Their cgroups ended meanwhile.
    missed: list[Update] = field(default_factory=list)  # The kernel does not show them.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def write_quotas(machine: Machine, kubelet: Kubelet | None, updates: Sequence[Update]) -> Outcome:
    """Try every update, then let the kernel say which took."""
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
                _ask_runtime(machine, socket, batch)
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


def _ask_runtime(machine: Machine, socket: str, updates: Sequence[Update]) -> None:
    resources = {
        each.level.container.id: cri.Resources(
            quota_us=each.quota.quota_us or -1, period_us=each.quota.period_us if each.quota.limited else None
        )
        for each in updates
        if each.level.container
    }
    cri.update_containers(machine, socket, resources)


def _write_cgroups(machine: Machine, base: str, unified: bool, updates: Sequence[Update]) -> None:
    has_systemd = bus.is_available(machine)
    units, refused = {}, {}
    for update in updates:
        folder = base + update.level.cgroup
        folders = [folder + NESTED] if update.level.container and machine.is_folder(folder + NESTED) else []
        if has_systemd and folder.endswith((".slice", ".scope")):
            if machine.is_folder(folder):  # systemd would keep settings for a slice that has ended.
                units[posixpath.basename(folder)] = _properties(update.quota)
        else:
            folders.append(folder)
        try:
            for each in folders:
                write_quota(machine, each, unified, update.quota)
        except OSError as error:
            refused[update.level.cgroup] = str(error.strerror)
    if units:
        refused.update(bus.set_properties(units))
    if refused:
        target, reason = next(iter(refused.items()))
        raise Failure(f"{target} refused: {reason.rstrip('.')}.")


def _properties(quota: Quota) -> dict[str, int]:
    if quota.quota_us is None:
        return {"CPUQuotaPerSecUSec": bus.INFINITY}
    # A reload cuts the quota to a whole percent, so round up first, as the kubelet does.
    percent = -(-quota.quota_us * 100 // quota.period_us)
    period = {} if quota.period_us == DEFAULT_PERIOD_US else {"CPUQuotaPeriodUSec": quota.period_us}
    return {**period, "CPUQuotaPerSecUSec": percent * _PERCENT_US}

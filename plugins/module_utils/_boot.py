# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The entry point from systemd: apply the recorded split again. It never restarts the kubelet."""

from __future__ import annotations

import sys
from dataclasses import replace

from ._core.errors import Refusal, SplitError
from ._system import lock, record, sysfs
from ._system.machine import Machine
from ._system.session import Session

_KUBELET_PATIENCE = 600


def main() -> int:
    try:
        reapply(Machine(), daemons_only=sys.argv[1:] == ["daemons"])
    except Refusal as reason:
        _log(f"Confining nothing. {reason}")
    except (SplitError, OSError) as error:
        _log(f"The split is not whole. {error}")
        return 1
    return 0


def reapply(machine: Machine, *, daemons_only: bool = False) -> None:
    """Once now, for the daemons' sake, and again when the kubelet has written its cgroups."""
    stamp = lock.stamp(machine)
    if lock.is_held(machine):
        raise Refusal("A run is changing this host, and will finish the job.")
    _apply(machine, stamp, ("daemons",) if daemons_only else ())
    if not daemons_only:
        from ._concerns.kubelet.reading.service import wait_until_settled

        if wait_until_settled(machine, _KUBELET_PATIENCE):
            _apply(machine, stamp, ())
        else:
            _log("The kubelet has not come up. This service runs again when it starts.")


def _apply(machine: Machine, stamp: str, only: tuple[str, ...]) -> None:
    # Imported here, so that standing back for a run costs next to nothing.
    from ._concerns.cpusets import module as cpuset
    from ._concerns.irqs import module as irq
    from ._concerns.masks import module as affinity
    from ._concerns.observe import observe
    from ._concerns.quota import module as quota
    from ._core.declaration import read_options
    from ._core.resolve import complete_options, resolve
    from ._core.rule import apply_rule
    from ._engine.live_steps import live_steps

    modules = {"cgroup_cpuset": cpuset, "cpu_affinity": affinity, "cfs_quota": quota, "irq_affinity": irq}
    applied, online = record.load(machine).applied, sysfs.read_online(machine)
    if applied is None:
        raise Refusal(f"{record.PATH} holds no declaration. Run coresplit.aio.converge.")
    if online != applied.online:
        raise Refusal(
            f'The online CPUs changed from "{applied.online}" to "{online}" since the split was recorded. '
            "Run coresplit.aio.converge."
        )
    session = Session(machine, run=lock.Run(lock.BOOT_SERVICE, stamp), holder=lock.BOOT_SERVICE)
    session.lock()
    try:
        if lock.stamp(machine) != stamp:
            raise Refusal("A run has changed this host since this service started.")
        host = observe(machine, api=False)
        declaration = resolve(read_options(complete_options(applied)), host)
        areas = [area for area in declaration.manage if area in only or not only]
        if not (host.cgroups and host.cgroups.pod_roots):
            areas = [area for area in areas if area != "pods"]
        layout = apply_rule(declaration, host)
        # Putting quota back is a migration that converge has done; new pods get theirs from the kubelet.
        for step in live_steps(machine, host, replace(declaration, manage=tuple(areas)), layout):
            if step.stage != "enforce":
                modules[step.module].run(session, step.args)
                _log(step.summary)
    finally:
        session.unlock()


def _log(message: str) -> None:
    sys.stdout.write(message + "\n")
    sys.stdout.flush()

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The boot service's job: apply the recorded split again. It never restarts the kubelet."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from .._concerns import registry
from .._concerns.concern import PlanContext
from .._core.declaration import Applied
from .._core.errors import Failure, Refusal, SplitError
from .._core.steps import Step
from .._engine.observe import observe
from .._engine.plan import needed, steps_of
from .._host.host import Host
from .._host.resolve import complete_options
from .._system import lock, record, sysfs
from .._system.machine import Machine
from .._system.program import log
from .._system.session import Session


def keep(machine: Machine, stamp: str) -> None:
    """Once now, for the daemons' sake, and again when all that overwrites the split has started."""
    faults = apply_recorded(machine, stamp)
    reasons = [reason for concern in registry.CONCERNS if (reason := concern.wait_at_boot(machine))]
    for reason in reasons:
        log(reason)
    fail_on(faults if reasons else apply_recorded(machine, stamp))


def apply_recorded(machine: Machine, stamp: str, areas: Collection[str] | None = None) -> list[str]:
    """Do all that can be done. Returns why the rest failed. A refusal means that nothing was tried.

    `areas` is for drift between runs. Nobody has seen a plan for that, so a step that needs consent is left out.
    """
    kept, online = record.load(machine).kept, sysfs.read_online(machine)
    if not kept:
        raise Refusal(f"{record.PATH} has no declaration. Run coresplit.aio.converge.")
    kept = {area: applied for area, applied in kept.items() if areas is None or area in areas}
    faults = {
        area: f'The online CPUs changed from "{applied.online}" to "{online}" since the split was recorded. '
        "Run coresplit.aio.converge."
        for area, applied in kept.items()
        if applied.online != online
    }
    if faults and len(faults) == len(kept):
        raise Refusal(next(iter(faults.values())))
    session = Session(machine, run=lock.Run(lock.BOOT_SERVICE, stamp), holder=lock.BOOT_SERVICE)
    session.may_fail_pods = False
    session.lock()
    try:
        if lock.stamp(machine) != stamp:
            raise Refusal("A run has changed this host since this service started.")
        host = observe(machine, api=False)
        steps: list[Step] = []
        for concern in registry.CONCERNS:
            if concern.area in kept and concern.area not in faults:
                with _noting_fault(faults, concern.name):
                    steps += steps_of(concern, _context(machine, host, kept[concern.area], kept))
        for step in needed(steps):
            if step.needs and areas is not None:
                log(f"Left for coresplit.aio.converge, since it needs {' and '.join(step.needs)}: {step.summary}")
                continue
            with _noting_fault(faults, step.stage):
                session.concern = step.concern
                registry.named(step.concern).apply(session, step)
                log("\n".join((step.summary, *step.warnings)))
    finally:
        session.unlock()
    return [f"{name}: {fault}" for name, fault in faults.items()]


def fail_on(faults: Collection[str]) -> None:
    if faults:
        raise Failure(" ".join(faults))


def _context(machine: Machine, host: Host, applied: Applied, areas: Collection[str]) -> PlanContext:
    declaration = registry.declare(registry.read_options(complete_options(applied)), replace(host, applied=applied))
    return PlanContext(machine, host, declaration, host.lay_out(declaration), areas, at_boot=True)


@contextmanager
def _noting_fault(faults: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except (SplitError, OSError) as error:
        faults[name] = str(error)

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The whole plan for a host: every step, in the order that they run, or the reason to refuse."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .._concerns.concern import Concern, PlanContext
from .._concerns.registry import CONCERNS
from .._core.errors import Refusal
from .._core.steps import INSTALL_PACKAGES, PLANNING, REBOOT, Step
from .._formats.document import MissingYaml
from .._host.host import Host
from .._system import gpus
from .._system.lock import Run
from . import give_up, state


def make_plan(context: PlanContext, only: Collection[str] | None = None) -> list[Step]:
    """`only` has the areas of a narrow run."""
    if not context.layout.application:
        raise Refusal("This host has one online CPU, so there is nothing to split. Leave it out, or give it more CPUs.")
    concerns = [concern for concern in CONCERNS if concern.area in context.areas]
    steps: list[Step] = []
    try:
        context.host.require("applied", "distribution", "cgroups", "processes", "pods")
        for concern in concerns:
            context.host.require(concern.name, *concern.requires)
        for concern in CONCERNS:
            concern.guard(context)
        for concern in concerns:
            steps += steps_of(concern, replace(context, earlier=tuple(steps)))
        # Just before the record changes, or a kubelet's restart would have the boot service bring the area back.
        steps += give_up.plan(context, only)
    except MissingYaml:
        package = "python3-yaml" if context.machine.exists("/etc/debian_version") else "python3-pyyaml"
        summary = f"Install {package}, to read the kubelet's files"
        return [Step("packages", "ansible.builtin.package", summary, {"names": [package]}, (INSTALL_PACKAGES,))]
    steps = [*needed(steps), *state.plan(context, only)]
    steps = [gpus.with_consent(context.machine, context.host.pods, step) for step in steps]
    # A reboot comes last, when all that the boot service needs has been recorded.
    return sorted(steps, key=lambda step: REBOOT in step.needs)


def reviewed(context: PlanContext, steps: list[Step], run: Run | None) -> tuple[list[Step], list[str]]:
    """The steps, and what could not be checked. A run's later reads measure nothing, so they cannot disagree."""
    unchecked: list[str] = []
    for concern in CONCERNS if steps and (run is None or run.id == PLANNING) else ():
        steps, gaps = concern.review(context, steps)
        unchecked += gaps
    return steps, unchecked


def steps_of(concern: Concern, context: PlanContext) -> list[Step]:
    steps = list(concern.plan(context))
    for other in CONCERNS:
        steps = other.surround(context, steps)
    return [replace(step, concern=step.concern or concern.name, area=concern.area) for step in steps]


def needed(steps: Collection[Step]) -> list[Step]:
    modules = {step.module for step in steps}
    return [step for step in steps if step.changes or not step.needed_by or step.needed_by in modules]


def narrowed(given: Mapping[str, Any], host: Host, only: Collection[str] | None) -> Mapping[str, Any]:
    """The options that a narrow run takes up. The rest stay as they were recorded."""
    if only is None or host.applied is None:
        return given
    used = {name for concern in CONCERNS if concern.area in only for name in (*concern.uses, *concern.options)}
    return {name: value for name, value in given.items() if name in used or name == "manage"}

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which role runs each step of a plan.

The task for a step is in its role's apply.yml. A rare one has a file named after its stage instead, since even a
skipped task costs the controller a process for each host.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..module_utils._concerns.registry import AREAS
from ..module_utils._core.steps import OWN_MODULE
from ..module_utils._engine import give_up, state

_ROLES = Path(__file__).parents[2] / "roles"


class Call(NamedTuple):
    role: str
    stage: str
    module: str
    args: Mapping[str, object]


class Include(NamedTuple):
    role: str
    tasks: str
    arguments: dict[str, Mapping[str, object]]  # By stage.


def role_name(name: str) -> str:
    return f"coresplit.aio.{name}"


def module_calls(steps: Sequence[Mapping[str, Any]], undo: bool) -> list[Call]:
    """One call does all the steps of an undo."""
    return [Call("reset", "undo", OWN_MODULE, {})] if undo and steps else list(map(_call, steps))


def by_role(calls: Iterable[Call]) -> list[Include]:
    includes: list[Include] = []
    for call in calls:
        own_files = {path.stem for path in (_ROLES / call.role / "tasks").glob("*.yml")}
        place = role_name(call.role), call.stage if call.stage in own_files else "apply"
        if not includes or includes[-1][:2] != place or call.stage in includes[-1].arguments:
            includes.append(Include(*place, {}))
        includes[-1].arguments[call.stage] = call.args
    return includes


def _call(step: Mapping[str, Any]) -> Call:
    """The record, and the undoing of a whole area, are the engine's own steps. They share one task."""
    args = {name: value for name, value in step["args"].items() if value is not None}
    if step["area"] not in AREAS or args.get("step", {}).get("stage") == give_up.STAGE:
        return Call("rollout", state.STAGE, step["module"], args)
    return Call(step["area"], step["stage"], step["module"], args)

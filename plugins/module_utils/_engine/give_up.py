# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What becomes of an area that is taken out of `manage`.

One that lasts with no help from our services is left whole. Any other is undone whole: left alone, it would fall apart
at the next pod or boot, and kept up, it would fight the tool that takes it over.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from .._concerns import registry
from .._concerns.concern import Concern, PlanContext
from .._core.steps import OWN_MODULE, Step
from .._host.host import Host
from .._system import record
from .._system.session import Session
from .observe import observe

STAGE = "give-up"


def areas(context: PlanContext, only: Collection[str] | None) -> list[str]:
    managed = registry.managed_areas(context.declaration.manage, context.declaration.settings)
    return [area for area in context.host.kept if area not in managed and (only is None or area in only)]


def is_left(host: Host, area: str) -> bool:
    return all(concern.lasts_alone(host, host.kept[area]) for concern in _concerns(area))


def outcome(host: Host, area: str) -> str:
    if is_left(host, area):
        return f"The area {area} is no longer managed, and is left whole. Its settings stay in force until a reset."
    return f"The area {area} is no longer managed, and is undone whole, since it lasts only while it is kept up."


def plan(context: PlanContext, only: Collection[str] | None) -> Iterator[Step]:
    for area in areas(context, only):
        if is_left(context.host, area):
            continue
        for concern in _concerns(area):
            yield from (replace(step, concern=concern.name, area=area) for step in concern.plan_give_up(context))
        trial = Session(context.machine, check_mode=True)
        _undo_entries(trial, context.host, area)
        if trial.changes:
            args, summary = (
                {"step": {"stage": STAGE, "area": area}},
                f"Undo the area {area}, which is no longer managed",
            )
            step = Step(f"{STAGE}-{area}", OWN_MODULE, summary, args, area=area)
            yield replace(step, changes=tuple(trial.changes), warnings=tuple(trial.warnings))


def apply(session: Session, area: str) -> None:
    session.lock()
    _undo_entries(session, observe(session.machine), area)


def _undo_entries(session: Session, host: Host, area: str) -> None:
    state, concerns = record.load(session.machine), _concerns(area)
    entries = {key: each for key, each in state.originals.items() if any(c.gives_up(host, each) for c in concerns)}
    session.recording = False
    for concern in registry.CONCERNS:
        if any(entry.concern == concern.name for entry in entries.values()):
            concern.undo(session, host, replace(state, originals=entries), ())
    if entries and not session.check_mode:  # A later reset must not undo the next owner's work.
        others = {key: each for key, each in state.originals.items() if key not in entries}
        record.save(session.machine, replace(state, originals=others))


def _concerns(area: str) -> list[Concern]:
    return [concern for concern in registry.CONCERNS if concern.area == area]

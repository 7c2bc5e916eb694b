# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_split_state's job when absent: undo every recorded change, and leave nothing of ours behind."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._concerns import registry
from .._concerns.registry import CONCERNS
from .._core.changes import CPUSET, MEMS
from .._core.declaration import OPTIONS, Applied
from .._core.errors import Refusal
from .._core.steps import OWN_MODULE, Step, read_consents, require_consent
from .._host.host import Host
from .._host.resolve import complete_options
from .._system import files, gpus, lock, record
from .._system.session import Session
from . import boot_service, give_up
from .observe import observe
from .pod_states import describe_pod_states
from .results import describe_host, describe_step


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    machine = session.machine
    allow = read_consents(params.get("allow"))
    stamp, state, host = lock.stamp(machine), record.load(machine), observe(machine)
    steps = plan(session, host, state)
    if session.check_mode:
        session.begin([change for step in steps for change in step.changes])
    elif steps or machine.exists(record.PATH):
        pods = [pod for step in steps for pod in step.affected_pods]
        require_consent([need for step in steps for need in step.needs], allow, "allow", pods)
        _undo(session, host, state, steps, allow)
    return {
        "steps": [describe_step(step) for step in steps],
        **previous(host, state, params.get("declaration")),
        "host": describe_host(machine, host) if session.check_mode else None,
        "pod_states": describe_pod_states(machine, host) if session.check_mode and session.run else None,
        "stamp": stamp,
    }


def plan(session: Session, host: Host, state: record.Record) -> list[Step]:
    machine = session.machine
    steps = [*_plan(session, host, state, first=True)]
    if changes := tuple(boot_service.removal_changes(machine)):
        steps.append(Step("undo-service", OWN_MODULE, "Remove the boot service", changes=changes))
    steps += _plan(session, host, state, first=False)
    return [gpus.with_consent(machine, host.pods, step, reloads=_reloads(step)) for step in steps]


def _reloads(step: Step) -> bool:
    """Undoing a cpuset reloads systemd, even where no file goes."""
    return any(change.kind in (CPUSET, MEMS) for change in step.changes)


def previous(host: Host, state: record.Record, unrecorded: Mapping[str, Any] | None = None) -> dict[str, object]:
    """`unrecorded` has the options of a run that stopped before the record. The recorded ones are then the previous."""
    if unrecorded is not None and state.applied:
        begun = replace(state.applied, options={**state.applied.options, **unrecorded})
        state = replace(state, applied=begun, previous=state.applied)
    try:  # A reset to the original state goes ahead even where one to the previous declaration could not.
        return {"previous": _previous_options(host, state), "previous_refusal": None}
    except Refusal as refusal:
        return {"previous": None, "previous_refusal": str(refusal)}


def _previous_options(host: Host, state: record.Record) -> dict[str, object] | None:
    """Those that go wholly back to the declaration before the last, if any. One left out would stay as it was set."""
    if state.previous is None:
        return None
    wanted, last = complete_options(state.previous), state.applied.options if state.applied else {}
    for concern in CONCERNS:
        if any(name in last for name in concern.options):
            unset = {name: value for name, value in concern.unset_values(wanted).items() if name in last}
            earlier = {name: value for name, value in concern.earlier_values(host, state).items() if name in last}
            wanted = {**unset, **_filled(wanted, earlier)}
    staying = [f"coresplit_{name}" for name in last if name not in wanted and name not in OPTIONS]
    taken_on = (area for area in host.kept if area not in _managed(state.previous, wanted))
    staying += [f"the area {area}" for area in taken_on if give_up.is_left(host, area)]
    if staying:
        raise Refusal(
            f"Nothing was changed: the previous declaration does not cover {', '.join(staying)}, so the host would go "
            "only part of the way back. Converge with the values that you want, or reset to original first."
        )
    return wanted


def _managed(applied: Applied, settings: Mapping[str, object]) -> list[str]:
    return registry.managed_areas(registry.read_options(applied.options)["manage"], settings)


def _filled(given: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Maps are filled key by key, since the host keeps a page size or a policy option that a map leaves out."""
    result = {**earlier, **given}
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(earlier.get(key), Mapping):
            result[key] = _filled(value, earlier[key])
    return result


def _plan(session: Session, host: Host, state: record.Record, *, first: bool) -> Iterator[Step]:
    for concern in CONCERNS:
        if concern.undo_first == first and (step := concern.plan_undo(session, host, state)):
            yield replace(step, concern=concern.name, area=concern.area)


def _undo(session: Session, host: Host, state: record.Record, steps: Sequence[Step], allow: Collection[str]) -> None:
    machine = session.machine
    session.lock()
    for concern in CONCERNS:
        if concern.undo_first and any(step.concern == concern.name for step in steps):
            session.concern = concern.name
            concern.undo(session, host, state, allow)
    session.recording = False
    # Those undos have dropped their own entries, which later ones go by, and may have added others.
    state = replace(state, originals={**record.load(machine).originals, **state.originals})
    if session.begin(boot_service.removal_changes(machine)):
        boot_service.remove(machine)
    for concern in CONCERNS:
        if concern.undo_summary and not concern.undo_first:
            concern.undo(session, observe(machine, api=concern.undo_needs_api), state, allow)
    # Last, so that an interrupted reset can be run again.
    files.remove_with_folder(machine, record.PATH)
    lock.remove(machine)

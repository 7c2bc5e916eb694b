# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_split_state's job when present: record the declaration, and install the boot service."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .._concerns import registry
from .._concerns.concern import PlanContext
from .._concerns.registry import AREAS
from .._core import inputs
from .._core.changes import Change
from .._core.declaration import Applied
from .._core.errors import Failure, Refusal, quoted
from .._core.steps import OWN_MODULE, Step
from .._host.host import Host
from .._host.resolve import as_applied
from .._system import installation, record
from .._system.machine import Machine
from .._system.session import Session
from . import boot_service, give_up
from .observe import observe

STAGE = "state"
_DECLARATION = "declared"


def read_only(value: object) -> tuple[str, ...] | None:
    """The areas of a narrow run. None is a whole one."""
    areas = None if value is None else inputs.choices(value, "only", AREAS)
    return None if areas is None or set(areas) == set(AREAS) else areas


def plan(context: PlanContext, only: Collection[str] | None) -> list[Step]:
    machine, host, given_up = context.machine, context.host, give_up.areas(context, only)
    if not (host.cgroups and (context.areas or given_up)):
        return []
    applied = as_applied(context.declaration, context.layout, host)
    kept = _kept(host, applied, only)
    changes = (*_pending(machine, host, applied, kept), *boot_service.foreseen_changes(machine, host, kept))
    args = {"declaration": applied.options, "layout": applied.layout, **({"only": list(only)} if only else {})}
    summary = "Record the declaration, and keep it across reboots"
    if new := boot_service.new_services(changes):
        summary += f". Install {', '.join(new)}"
    warnings = tuple(give_up.outcome(host, area) for area in given_up)
    return [Step(STAGE, OWN_MODULE, summary, args, changes=changes, warnings=warnings)] if changes else []


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    if step := params.get("step"):
        if step["stage"] == give_up.STAGE:
            give_up.apply(session, step["area"])
            return {}
        session.concern = step["concern"]
        registry.named(step["concern"]).apply(session, Step(step["stage"], OWN_MODULE, "", step["args"]))
        return {}
    machine = session.machine
    host = observe(machine, api=not params.get("layout"))
    host.require("applied", "distribution")
    applied = _read_applied(params, host)
    kept = _kept(host, applied, read_only(params.get("only")))
    changes = _pending(machine, host, applied, kept)
    session.recording = False  # These files are wholly ours, and reset knows them by name.
    if session.begin(changes):
        session.lock()
        old = record.load(machine)
        previous = old.previous if old.applied == applied else old.applied
        new = replace(old, applied=applied, previous=previous, kept=kept)
        # The program goes in first: the one that is there may be too old to read the new record.
        service = [change for change in changes if change.kind != _DECLARATION]
        installation.install(machine, service)
        if new != old:
            record.save(machine, new)
        boot_service.start_residents(machine, boot_service.wanted_units(machine, host, kept), service)
        saved = record.load(machine)
        if left := _pending(machine, replace(host, applied=saved.applied, kept=saved.kept), applied, kept):
            raise Failure(f"{left[0].subject} did not read back as it was written. Check the disk, then run again.")
    return {"declaration": applied.options, "layout": applied.layout}


def _kept(host: Host, applied: Applied, only: Collection[str] | None) -> dict[str, Applied]:
    """What the boot service is to keep in each area. A narrow run leaves the other areas' as it is."""
    managed = registry.managed_areas(registry.read_options(applied.options)["manage"], applied.options)
    kept = {**host.kept, **dict.fromkeys(managed if only is None else only, applied)}
    given_up = [area for area in only or AREAS if area not in managed]
    return {area: kept[area] for area in AREAS if area in kept and area not in given_up}


def _pending(machine: Machine, host: Host, applied: Applied, kept: Mapping[str, Applied]) -> list[Change]:
    before, after = _values(host.applied, host.kept), _values(applied, kept)
    changes = [Change(_DECLARATION, name, before.get(name), after.get(name)) for name in {**after, **before}]
    if not before:
        changes = [Change(_DECLARATION, "split", None, f"recorded in {record.PATH}")]
    service = boot_service.pending_changes(machine, boot_service.wanted_units(machine, host, kept))
    return [*(change for change in changes if change.before != change.after), *service]


def _read_applied(params: Mapping[str, Any], host: Host) -> Applied:
    given, known = params.get("declaration") or {}, registry.OPTIONS
    for name in given:
        if name not in known:
            raise Refusal(f"declaration has the unknown key {quoted(name)}. Use any of: {', '.join(known)}.")
    if params.get("layout") and host.applied:
        # The plan has settled the role. If it left the label out, that is because the Node's own now decides.
        unlabelled = {name: value for name, value in host.applied.options.items() if name != "labels"}
        host = replace(host, applied=replace(host.applied, options=unlabelled))
    declaration = registry.declare(registry.read_options(given, "declaration."), host, "declaration.")
    layout = host.lay_out(declaration, "declaration.")
    pods = (params.get("layout") or {}).get("pods")
    # Where pods may run can depend on the Node's label, which the declaration leaves out.
    return as_applied(declaration, replace(layout, pods=inputs.cpu_list(pods, "layout.pods")) if pods else layout, host)


def _values(applied: Applied | None, kept: Mapping[str, Applied]) -> dict[str, str]:
    if applied is None:
        return {}
    values = {**applied.options, "pod CPUs": applied.layout.get("pods"), "online CPUs": str(applied.online)}
    values["areas kept at boot"] = [area if each == applied else f"{area} (as before)" for area, each in kept.items()]
    return {name: json.dumps(value, sort_keys=True) for name, value in values.items()}

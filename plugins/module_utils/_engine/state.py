# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_split_state's job when present: record the declaration, and install the boot service."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._concerns.observe import observe
from .._core import inputs
from .._core.changes import Change
from .._core.declaration import OPTIONS, read_options
from .._core.errors import Failure, Refusal, quoted
from .._core.host import Applied, Host
from .._core.resolve import as_applied, resolve
from .._core.rule import apply_rule
from .._system import record
from .._system.machine import Machine
from .._system.session import Session
from . import boot_service

_DECLARATION = "declared"


def pending_changes(machine: Machine, host: Host, applied: Applied) -> list[Change]:
    before, after = _values(host.applied), _values(applied)
    changes = [Change(_DECLARATION, name, before.get(name), after.get(name)) for name in {**after, **before}]
    kubelet_unit = host.kubelet.unit if host.kubelet else "kubelet.service"
    exempt = read_options(applied.options)["exempt_units"]
    service = boot_service.pending_changes(machine, kubelet_unit, exempt)
    return [*(change for change in changes if change.before != change.after), *service]


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    machine = session.machine
    host = observe(machine, api=not params.get("layout"), interrupts=False)
    host.require("applied", "platform")
    applied = _read_applied(params, host)
    changes = pending_changes(machine, host, applied)
    session.recording = False  # These files are wholly ours, and reset knows them by name.
    if session.begin(changes):
        session.lock()
        if service := [change for change in changes if change.kind != _DECLARATION]:
            boot_service.install(machine, service)
        state = record.load(machine)
        if state.applied != applied:
            record.save(machine, replace(state, applied=applied, previous=state.applied))
        if left := pending_changes(machine, replace(host, applied=record.load(machine).applied), applied):
            raise Failure(f"{left[0].subject} did not read back as it was written. Check the disk, then run again.")
    return {"declaration": applied.options, "layout": applied.layout}


def _read_applied(params: Mapping[str, Any], host: Host) -> Applied:
    given = params.get("declaration") or {}
    for name in given:
        if name not in OPTIONS:
            raise Refusal(f"declaration has the unknown key {quoted(name)}. Use any of: {', '.join(OPTIONS)}.")
    if params.get("layout") and host.applied:
        # The plan has settled the role. If it left the label out, that is because the Node's own now decides.
        unlabelled = {name: value for name, value in host.applied.options.items() if name != "labels"}
        host = replace(host, applied=replace(host.applied, options=unlabelled))
    declaration = resolve(read_options(given, "declaration."), host, "declaration.")
    layout = apply_rule(declaration, host, "declaration.")
    pods = (params.get("layout") or {}).get("pods")
    # Where pods may run can depend on the Node's label, which the declaration leaves out.
    return as_applied(declaration, replace(layout, pods=inputs.cpu_list(pods, "layout.pods")) if pods else layout, host)


def _values(applied: Applied | None) -> dict[str, str]:
    if applied is None:
        return {}
    values = {**applied.options, "pod CPUs": applied.layout.get("pods"), "online CPUs": str(applied.online)}
    return {name: json.dumps(value, sort_keys=True) for name, value in values.items()}

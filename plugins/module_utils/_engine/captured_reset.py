# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The plan of a reset, in a capture.

The undo record holds whole files as they were, which may be secret. So the host plans its reset as it is captured, and
the capture holds the steps.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .._concerns.registry import STAGED_AREA
from .._core.errors import Refusal, SplitError, quoted
from .._core.steps import KUBELET_RESTART, OWN_MODULE, Step
from .._host import capture_notes, sosreport
from .._host.host import Host
from .._host.roots import open_root
from .._system import record, stored
from .._system.machine import Machine
from .._system.session import Session
from . import reset
from .observe import observe
from .results import describe_host, describe_step

PATH = "/coresplit/reset.json"
VERSION = 1
_UNLISTED = (
    "This capture is from an earlier release, and does not say what a reset would put back or which pods it would "
    "affect. Capture the host again to see that."
)


def files(machine: Machine, host: Host) -> dict[str, str]:
    """Nothing for a host that has nothing of ours."""
    if machine.exists(capture_notes.PATH):  # A capture of a capture knows no more than that one.
        return {PATH: text} if (text := machine.read(PATH)) else {}
    session = Session(machine, check_mode=True)
    try:
        state = record.load(machine)
        steps = [describe_step(step) for step in reset.plan(session, host, state)]
        if not steps and not machine.exists(record.PATH):
            return {}
        notes = {"steps": steps, **reset.previous(host, state), "refusal": None}
    except (SplitError, OSError) as error:
        notes = {"steps": [], "previous": None, "previous_refusal": None, "refusal": str(error)}
    return {PATH: json.dumps({"version": VERSION, **notes}, indent=1) + "\n"}


def run(root: str, params: Mapping[str, Any]) -> dict[str, object]:
    """What cpu_split_state would have returned in check mode, had it been asked to undo."""
    machine = open_root(root)
    if isinstance(machine, sosreport.Sosreport):
        raise Refusal(f"coresplit_root {quoted(root)} is a sosreport, which has no undo record. Give a capture.")
    if not machine.exists(capture_notes.PATH):
        return reset.run(Session(machine, check_mode=True), params)
    host, state = observe(machine), record.load(machine)
    notes = stored.load(machine, PATH, VERSION, _notes, "Capture the host again.")
    if notes and notes["refusal"]:
        raise Refusal(notes["refusal"])
    notes = notes or {"steps": _unlisted(state) if machine.exists(record.PATH) else [], **reset.previous(host, state)}
    asked = {} if params.get("declaration") is None else reset.previous(host, state, params["declaration"])
    return {**notes, **asked, "host": describe_host(machine, host), "stamp": ""}


def _notes(data: Mapping[str, Any]) -> dict[str, Any]:
    fields = describe_step(Step("", "", ""))
    steps = [{**fields, **step} for step in data["steps"]]
    return {"steps": steps, **{key: data[key] for key in ("previous", "previous_refusal", "refusal")}}


def _unlisted(state: record.Record) -> list[dict[str, object]]:
    summary = "Put back every value that was changed, and remove the boot service"
    needs = (KUBELET_RESTART,) if STAGED_AREA in state.kept else ()
    return [describe_step(Step("undo", OWN_MODULE, summary, needs=needs, warnings=(_UNLISTED,)))]

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The report on a host and on a fleet. `roles/audit/files/report.schema.json` is their public description."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._core.status import FAILED, REFUSED, TIME_FORMAT, UNCHECKED, UNREACHABLE, Report, judge
from ...module_utils._host.distributions.shell import UNNAMED_HOST, word
from .verdict import Rules

VERSION = 1

_COPIED = (
    "host",
    "topology",
    "layout",
    "declaration",
    "allocatable",
    "allocatable_terms",
    "usage",
    "holders",
    "throttled",
    "unchecked",
)


def now() -> str:
    return datetime.now(timezone.utc).strftime(TIME_FORMAT)


@cache
def collection_version() -> str:
    """From the manifest of an installed collection, or the galaxy.yml of a checkout."""
    for name in ("MANIFEST.json", "galaxy.yml"):
        with contextlib.suppress(OSError, KeyError, yaml.YAMLError):
            data = yaml.safe_load((Path(__file__).parents[3] / name).read_bytes())
            return str(data.get("collection_info", data)["version"])
    return "of unknown version"


def examined(name: str, time: str, root: str | None, info: Mapping[str, Any], rules: Rules) -> Report:
    """The report on a host that answered. `info` is cpu_split_info's result."""
    findings = addressed_findings(info, name)
    facts = {
        "root": root,
        **copied(info),
        "findings": [finding for finding in findings if finding["id"] not in rules.ignored],
        "ignored": [finding for finding in findings if finding["id"] in rules.ignored],
    }
    report = {**bare(name, time, *judge(facts)), **facts}
    if report["status"] != FAILED and rules.fails(report):
        return {**report, "status": FAILED, "reason": f"coresplit_fail_when is true: {rules.fail_when}"}
    return report


def bare(name: str, time: str, status: str, reason: str) -> Report:
    """What every host has. One that was not examined has no `findings` at all: an empty list would look healthy."""
    return {"name": name, "status": status, "reason": reason, "time": time}


def unpack(registered: Mapping[str, Any] | None, name: str, play: str, time: str) -> Report:
    """A host's report from its task's registered result, whatever became of it. An earlier play's does not count."""
    if registered and registered.get("play") == play and "report" in registered:
        report: Report = registered["report"]
        return report
    if registered and (registered.get("failed") or registered.get("unreachable")):
        return of_failure(registered, name, time)
    return bare(name, time, UNCHECKED, "The run did not get to this host.")


def of_failure(result: Mapping[str, Any], name: str, time: str) -> Report:
    reason = f"{result.get('msg') or 'The task failed.'} {result.get('module_stderr') or ''}"
    return bare(name, time, UNREACHABLE if result.get("unreachable") else REFUSED, " ".join(reason.split()))


def as_json(reports: Sequence[Report], time: str, version: int = VERSION, **header: object) -> str:
    return json.dumps({"version": version, **header, "time": time, "hosts": reports}, indent=1) + "\n"


def copied(info: Mapping[str, Any]) -> dict[str, Any]:
    return {key: info[key] for key in _COPIED if key in info}


def addressed_findings(info: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    """A host does not know what the inventory calls it, and that is the name that --limit needs."""
    own = f"--limit={word(info['host'].get('name') or UNNAMED_HOST)}"
    return [{**each, "fix": each["fix"].replace(own, f"--limit={word(name)}")} for each in info.get("findings", ())]

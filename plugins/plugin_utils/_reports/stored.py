# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The reports that earlier runs left on the controller, and what a run of some hosts keeps of them."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import UndefinedError

from ...module_utils._core.errors import MALFORMED, Refusal, SplitError, quoted
from ...module_utils._core.status import Report

Texts = Mapping[str, str]  # By file name.
Render = Callable[[Sequence[Report]], Texts]


class Damaged(Refusal):
    """A file is not the report that it should be. The message completes a sentence that names the file."""


def load(path: Path, version: int) -> Mapping[str, Any]:
    """A report's JSON, in any encoding that an editor may have saved it in. `version` is the newest known."""
    try:
        data: Mapping[str, Any] = json.loads(path.read_bytes())
    except OSError as error:
        raise Damaged(f"cannot be read ({error.strerror})") from None
    except MALFORMED as error:
        raise Damaged(f"is not valid JSON ({error})") from None
    if not isinstance(data, dict) or type(data.get("version")) is not int or data["version"] < 1:
        raise Damaged("is not a report of coresplit.aio (it has no version)")
    if data["version"] > version:
        raise Refusal(f"{path} has version {quoted(data['version'])}, from a newer release. Upgrade coresplit.aio.")
    hosts, fields = data.get("hosts"), ("name", "status", "reason", "time")
    if not isinstance(hosts, list) or not all(_has_texts(host, fields) for host in hosts):
        raise Damaged("is not a report of coresplit.aio (it has no list of hosts with their statuses)")
    return data


def merged(
    path: Path, version: int, reports: Sequence[Report], others: Collection[str], render: Render
) -> tuple[Texts, list[str]]:
    """The files for `reports` and for those `others` that `path` has, and any warning. A host keeps its place."""
    if not others or not os.path.exists(path):
        return render(reports), []
    try:
        own = {report["name"]: report for report in reports}
        earlier = {host["name"]: host for host in load(path, version)["hosts"]}
        staying = {name: host for name, host in earlier.items() if name in others or name in own}
        try:
            return render(list({**staying, **own}.values())), []
        except (*MALFORMED, UndefinedError, SplitError):
            raise Damaged("has a damaged entry") from None
    except Damaged as damage:
        warning = f"{path} {damage}, so it now has only this run's hosts. Run on all hosts to fill it again."
        return render(reports), [warning]


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Runs that share a folder take turns, or the later one would drop what the other has just added."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Saving reports an unusable folder, and some file systems have no locks.
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _has_texts(entry: object, fields: Collection[str]) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(field), str) for field in fields)

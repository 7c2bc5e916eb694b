# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a host's steps did to its pods, from the pods' states before and after."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..module_utils._core.pods import PodStatus
from ..module_utils._core.steps import FAILING, MAY_FAIL

States = Mapping[str, Any]  # The `pod_states` of a module's result.

_STOPPED, _ENDED = "stopped", "ended"
_FIRST_SIGNAL = 129  # From here on, an exit code means that the container was killed.


@dataclass(frozen=True)
class Casualty:
    title: str  # As namespace/name.
    fate: str  # A sentence that follows the title.
    foretold: bool
    blamed: bool = True  # False where nothing shows that the steps are the cause.

    @property
    def fails_the_host(self) -> bool:
        return self.blamed and not self.foretold

    @property
    def in_doubt(self) -> bool:
        """A little later, the API server or the next container may tell more."""
        return self.fate in (_STOPPED, _ENDED)

    def __str__(self) -> str:
        remark = "the plan warned of it" if self.foretold else "not in the plan" if self.blamed else "cause unknown"
        return f"{self.title} {self.fate} ({remark})"


def foretold(steps: Iterable[Mapping[str, Any]], for_certain: bool = False) -> set[str]:
    """The titles of the pods that these steps, or their results, say will or may fail."""
    reasons = set(FAILING) - ({MAY_FAIL} if for_certain else set())
    pods = (pod for step in steps for pod in step.get("affected_pods") or ())
    return {_title(pod) for pod in pods if pod["reason"] in reasons}


def casualties(before: States, after: States, expected: Collection[str], rebooted: bool = False) -> list[Casualty]:
    """Not those that were crashing already, that finished their work, or that someone deleted."""
    found = []
    for uid, pod in before["pods"].items():
        was, status, title = _status(before, uid), _status(after, uid), _title(pod)
        if was and (was.deleting or was.phase in ("Succeeded", "Failed")):
            continue
        if not (pod["containers"] or title in expected) or (status and status.deleting and not pod["static"]):
            continue
        unsettled = title not in expected and (pod["crashing"] or (was and was.phase == "Pending"))
        if status and status.phase == "Failed" and status.reason not in ("", "DeadlineExceeded"):
            # A shutdown ends pods with reasons of its own. One that finds no room afterwards lacks it through us.
            blamed = not rebooted or status.reason.startswith("OutOf")
            found.append(Casualty(title, f"failed: {status.reason}", title in expected, blamed))
        elif not (rebooted or unsettled) and (fate := _lost_container(uid, before, after, title in expected)):
            found.append(Casualty(title, fate[0], title in expected, fate[1]))
    return sorted(found, key=lambda each: (not each.fails_the_host, each.title))


def still_running(after: States, titles: Collection[str]) -> list[str]:
    return [_title(pod) for pod in after["pods"].values() if pod["containers"] and _title(pod) in titles]


def _lost_container(uid: str, before: States, after: States, expected: bool) -> tuple[str, bool] | None:
    """The pod's fate if a container of it has ended, and whether that is known to be harm."""
    pod = before["pods"][uid]
    now, status = after["pods"].get(uid) or {"containers": {}, "awaited": False}, _status(after, uid)
    lost = {each: name for each, name in pod["containers"].items() if each not in now["containers"]}
    if not lost:
        return None
    if not now["containers"] and _was_deleted(uid, before, after):
        return ("is gone", False) if expected else None  # A DaemonSet deletes its failed pods at once.
    exits = [status.exits[each] for each in lost if each in status.exits] if status else []
    cause = f": {', '.join(dict.fromkeys(exits))}" if exits else ""
    if status and status.runs_to_completion and not (exits and all(map(_was_killed, exits))):
        finished = status.phase == "Succeeded" or set(exits) == {"Completed"}
        return None if finished else (_ENDED + cause, False)
    if any(name in lost.values() for each, name in now["containers"].items() if each not in pod["containers"]):
        return f"restarted{cause}", True
    return _STOPPED + cause, bool(exits or now["awaited"]) and not (status and status.reason)


def _was_deleted(uid: str, before: States, after: States) -> bool:
    pod = before["pods"][uid]
    if not pod["static"]:
        return after["statuses"] is not None and uid not in after["statuses"]
    # An edited manifest gives the pod a new UID.
    replaced = any(other not in before["pods"] and _title(each) == _title(pod) for other, each in after["pods"].items())
    return replaced or not after["pods"].get(uid, {}).get("awaited")


def _was_killed(cause: str) -> bool:
    code = re.fullmatch("exit code ([0-9]+)", cause)
    return int(code[1]) >= _FIRST_SIGNAL if code else cause == "OOMKilled"


def _status(states: States, uid: str) -> PodStatus | None:
    status = (states["statuses"] or {}).get(uid)
    return PodStatus(**status) if status else None


def _title(pod: Mapping[str, Any]) -> str:
    return f"{pod['namespace']}/{pod['name']}".lstrip("/")

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What has gone wrong on a changed host between its proof and the end of the soak."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..module_utils._core.findings import ERROR
from ._aftermath import Casualty, States, casualties


def baseline(before: States | None, info: Mapping[str, Any], doomed: Collection[str]) -> dict[str, Any]:
    """From the pods before the steps, and the proof. `doomed` has the pods that the plan says will fail."""
    states, earlier = info.get("pod_states"), before["pods"] if before else {}
    # A reboot makes every pod look as if it were crashing. Only one that did so before the steps is excused.
    pods = {
        uid: {**pod, "crashing": earlier.get(uid, pod)["crashing"]}
        for uid, pod in (states or {}).get("pods", {}).items()
    }
    return {
        "kubelet": info["host"]["kubelet"],
        "errors": list(_errors(info)),
        "pod_states": states and {**states, "pods": pods},
        "starting": {uid: earlier[uid] for uid, pod in pods.items() if uid in earlier and not pod["containers"]},
        "doomed": sorted(doomed),
    }


def harmed_pods(then: Mapping[str, Any], info: Mapping[str, Any]) -> list[Casualty]:
    before, now = then["pod_states"], info.get("pod_states")
    if not (before and now):
        return []
    # A pod that ran before the steps, and was still starting at the proof, has had the soak to come up.
    late = {uid: pod for uid, pod in then["starting"].items() if not now["pods"].get(uid, pod)["containers"]}
    statuses = before["statuses"] and {
        uid: {**status, "phase": "Running"} if uid in late and status["phase"] == "Pending" else status
        for uid, status in before["statuses"].items()
    }
    found = casualties({"pods": {**before["pods"], **late}, "statuses": statuses}, now, then["doomed"])
    # A Job's own error counts here. But with no API server, a pod that has stopped may only have finished.
    return [replace(each, blamed=each.blamed or now["statuses"] is not None) for each in found]


def problems(then: Mapping[str, Any], info: Mapping[str, Any], ignored: Collection[str]) -> list[str]:
    excused = {*then["errors"], *(word.lower().replace("_", "-") for word in ignored)}
    return [
        *_kubelet_problems(then, info),
        *(f"pod {each.title} {each.fate}" for each in harmed_pods(then, info) if each.fails_the_host),
        *(f"it has the new error {name}: {text}" for name, text in _errors(info).items() if name not in excused),
    ]


def _kubelet_problems(then: Mapping[str, Any], info: Mapping[str, Any]) -> list[str]:
    was, kubelet = then["kubelet"], info["host"]["kubelet"]
    if not (was and was["initialised"] and was["running"]):
        return []
    if not (kubelet and kubelet["running"]):
        return ["its kubelet has stopped"]
    if not kubelet["healthy"]:
        return ["its kubelet fails its health check"]
    before, now = then["pod_states"], info.get("pod_states")
    if before and not now:
        return ["its pods can no longer be read"]
    return ["its kubelet has restarted"] if before and now and before["kubelet_pid"] != now["kubelet_pid"] else []


def _errors(info: Mapping[str, Any]) -> dict[str, str]:
    found = info.get("findings", ())
    return {each["id"]: each["message"].rstrip(".") for each in found if each["severity"] == ERROR}

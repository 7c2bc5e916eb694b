"""The pods that every guest runs, and a way to describe more."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

IMAGE = "lab.invalid/busybox:1"
SLEEP = ("sleep", "2147483647")
# Spins between SIGUSR1 and SIGUSR2, in one lasting process.
BURN_ON_DEMAND = (
    "sh",
    "-c",
    'trap burn=1 USR1; trap burn= USR2; sleep 2147483647 & while :; do [ -n "$burn" ] || wait; done',
)


def manifest(
    name: str,
    *,
    requests: Mapping[str, str] | None = None,
    limits: Mapping[str, str] | None = None,
    command: Sequence[str] = SLEEP,
) -> dict[str, Any]:
    container = {
        "name": "main",
        "image": IMAGE,
        "imagePullPolicy": "Never",
        "command": list(command),
        "resources": {"requests": dict(requests or {}), "limits": dict(limits or {})},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {
            "hostNetwork": True,
            "dnsPolicy": "Default",
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
        },
    }


STANDARD_PODS = (
    manifest("idle"),
    manifest("busy", requests={"cpu": "100m"}, limits={"cpu": "200m"}, command=BURN_ON_DEMAND),
    manifest("guaranteed", limits={"cpu": "1", "memory": "64Mi"}),
)
STATIC_POD = {
    **manifest("static", requests={"cpu": "50m", "memory": "16Mi"}),
    "metadata": {"name": "static", "namespace": "kube-system"},
}
STANDARD_POD_NAMES = frozenset(pod["metadata"]["name"] for pod in (*STANDARD_PODS, STATIC_POD))

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Static pods' manifests, which tell their requests and limits where no API server does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._core.errors import Refusal
from .._core.pods import Pod, PodSpec
from .._formats import document
from .._system.machine import Machine
from .kubelet.podspec import parse_pod
from .kubelet.state import Kubelet

_USUAL_FOLDER = "/etc/kubernetes/manifests"


def read_static_specs(machine: Machine, pods: Sequence[Pod], kubelet: Kubelet | None) -> dict[str, PodSpec]:
    """By UID, for those of `pods` that a manifest explains."""
    if not pods:
        return {}
    path = (kubelet and kubelet.settings.values.get("staticPodPath")) or _USUAL_FOLDER
    manifests = list(_read_manifests(machine, str(path)))
    suffix = f"-{kubelet.node_name}" if kubelet and kubelet.node_name else ""
    specs = {}
    for pod in pods:
        # The kubelet appends the node's name. Where that is unknown, the longest name that fits is the likeliest.
        fitting = [
            each for each in manifests if each.namespace == pod.namespace and pod.name.startswith(f"{each.name}-")
        ]
        if fitting:
            best = max(fitting, key=lambda each: (pod.name.removeprefix(each.name) == suffix, len(each.name)))
            specs[pod.uid] = replace(best, uid=pod.uid, name=pod.name, static=True)
    return specs


def _read_manifests(machine: Machine, path: str) -> Iterator[PodSpec]:
    """Like the kubelet, take one file or a folder, and pass over hidden files and whatever is not a pod."""
    for file in [f"{path}/{name}" for name in machine.entries(path) if not name.startswith(".")] or [path]:
        with contextlib.suppress(Refusal):
            yield parse_pod(document.parse(machine.read(file) or "{}", file))

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the kubelet rejects in the settings of its other duties: images, logs, shutdown and its Node."""

from __future__ import annotations

from collections.abc import Iterator

from ...._core.errors import quoted
from ...._core.quantity import parse_bytes, parse_microseconds
from ...._host.kubelet.fields import as_boolean
from .start import Objection, Start, since
from .values import number

_SECOND = 1_000_000
_TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# Of the labels in Kubernetes' own domains, a kubelet may set these, and any in these two subdomains.
_OWN_SUBDOMAINS = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_OWN_LABELS = {
    "kubernetes.io": ("hostname", "os", "arch"),
    "beta.kubernetes.io": ("instance-type", "os", "arch"),
    "topology.kubernetes.io": ("zone", "region"),
    "failure-domain.beta.kubernetes.io": ("zone", "region"),
}


def images(start: Start) -> Iterator[Objection]:
    low, high = (number(start, f"imageGC{level}ThresholdPercent") for level in ("Low", "High"))
    low, high = 80 if low is None else low, 85 if high is None else high
    if low >= high:
        fault = f"is {high}, and imageGCLowThresholdPercent is {low}"
        yield start.objection("imageGCHighThresholdPercent", fault, "Make the high one the greater.")
    name = "imageMaximumGCAge"
    if 0 < _duration(start, name) <= (_duration(start, "imageMinimumGCAge") or 120 * _SECOND):
        yield start.objection(name, "is not above imageMinimumGCAge", "Make it longer.", since(29))
    name = "maxParallelImagePulls"
    if (pulls := number(start, name)) is not None and pulls < 1:
        yield start.objection(name, f"is {pulls}", "Give 1 or more.", since(27))
    elif pulls and pulls > 1 and as_boolean(start.value("serializeImagePulls")):
        yield start.objection(name, f"is {pulls}, but serializeImagePulls is true", "Turn that off.", since(27))


def logs(start: Start) -> Iterator[Objection]:
    if size := start.value("containerLogMaxSize"):
        parse_bytes(size, start.settings.where("containerLogMaxSize"))
    name = "containerLogMonitorInterval"
    if 0 < _duration(start, name) < 3 * _SECOND:
        yield start.objection(name, "is too short", "Give 3s or more.", since(30))
    if (folder := start.value("podLogsDir")) and not str(folder).startswith("/"):
        yield start.objection("podLogsDir", f"is {quoted(folder)}", "Give an absolute path.", since(30))


def shutdown(start: Start) -> Iterator[Objection]:
    whole, critical = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods"
    if _duration(start, critical) > _duration(start, whole):
        yield start.objection(critical, f"is longer than {whole}", "Make it a part of that time.")
    for name in (whole, critical):
        if 0 < _duration(start, name) < _SECOND:
            yield start.objection(name, "is too short", "Give 1s or more.")
    if _duration(start, whole) and start.value("shutdownGracePeriodByPodPriority"):
        yield start.objection(whole, "is set beside shutdownGracePeriodByPodPriority", "Keep one.", since(23))


def node(start: Start) -> Iterator[Objection]:
    if as_boolean(start.value("runOnce")):
        yield start.objection("runOnce", "is true, and that mode is gone from kubelet 1.32", "Remove it.", since(32))
    name = "registerWithTaints"
    taints = start.value(name)
    for taint in taints if isinstance(taints, list) else ():
        if isinstance(taint, dict) and (effect := taint.get("effect")) and effect not in _TAINT_EFFECTS:
            fix = f"Give one of {', '.join(_TAINT_EFFECTS)}."
            yield start.objection(name, f"has the effect {quoted(effect)}", fix, since(23))
    for source in start.kubelet.sources:
        pairs = ",".join(text for flag, text in source.flags if flag == "node-labels").split(",")
        for label in filter(_is_restricted, (pair.partition("=")[0].strip() for pair in pairs)):
            message = f"--node-labels in {source.path} has {quoted(label)}, which a kubelet may not set."
            yield Objection("--node-labels", message, "Remove it, and label the Node with kubectl.")


def _is_restricted(label: str) -> bool:
    domain, _, name = label.rpartition("/")
    kubernetes_own = f".{domain}".endswith((".kubernetes.io", ".k8s.io"))
    return kubernetes_own and not f".{domain}".endswith(_OWN_SUBDOMAINS) and name not in _OWN_LABELS.get(domain, ())


def _duration(start: Start, name: str) -> float:
    """In microseconds. Zero stands for the default, as it does in a file."""
    return parse_microseconds(str(start.value(name))) or 0

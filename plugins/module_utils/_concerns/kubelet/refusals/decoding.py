# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What stops a kubelet before it has merged its settings: each file and flag is decoded alone."""

from __future__ import annotations

from collections.abc import Iterator

from ...._core.errors import Refusal
from ...._host.kubelet.fields import FIELDS, REDACTED, from_flags, is_usable
from ...._host.kubelet.merge import flag_texts
from ...._host.kubelet.schema import expected_type
from ...._host.kubelet.state import DROP_IN, DROP_IN_SWITCH, Source
from .start import NOT_YET, OLDEST, Objection, Start, before, since

_DOCKERSHIM = """cni-bin-dir cni-cache-dir cni-conf-dir docker-endpoint dynamic-config-dir
experimental-dockershim-root-directory image-pull-progress-deadline network-plugin network-plugin-mtu
non-masquerade-cidr"""
_KLOG = "add-dir-header alsologtostderr log-dir log-file log-file-max-size logtostderr skip-headers stderrthreshold"
# The release that brought each flag, and the first without it.
_FLAG_LIFETIMES = {
    "config-dir": (28, NOT_YET),
    "cpu-manager-policy-options": (22, NOT_YET),
    "fail-cgroupv1": (31, NOT_YET),
    "topology-manager-policy-options": (26, NOT_YET),
    "container-runtime": (OLDEST, 27),
    "keep-terminated-pod-volumes": (OLDEST, 31),
    "pod-infra-container-image": (OLDEST, 35),
    **dict.fromkeys(_DOCKERSHIM.split(), (OLDEST, 24)),
    **dict.fromkeys(_KLOG.split(), (OLDEST, 26)),
}
# For the managers' feature gates, the release that locked each on, and the first without it.
_GATE_LIFETIMES = {"CPUManager": (26, 33), "TopologyManager": (27, 29), "MemoryManager": (32, NOT_YET)}


def files(start: Start) -> Iterator[Objection]:
    kubelet = start.kubelet
    for path, fault in kubelet.faults:
        yield Objection(path, f"{path} {fault}.", "Mend it, or stop naming it.")
    for source in kubelet.sources:
        yield from _types(source)
    if not kubelet.drop_ins_enabled and any(each.kind == DROP_IN for each in kubelet.sources):
        fault = f"Kubelets 1.28 and 1.29 take --config-dir only with {DROP_IN_SWITCH} set."
        fix = f"Add Environment={DROP_IN_SWITCH}=1 to {kubelet.unit}."
        yield Objection("--config-dir", fault, fix, range(28, 30))


def flags(start: Start) -> Iterator[Objection]:
    for source in start.kubelet.sources:
        for name, texts in flag_texts(source).items():
            try:
                from_flags(name, texts, source.path)
            except Refusal as unreadable:
                yield Objection(name, str(unreadable), "")
        for flag in dict.fromkeys(name for name, _ in source.flags if name in _FLAG_LIFETIMES):
            (added, removed), subject = _FLAG_LIFETIMES[flag], f"--{flag} in {source.path}"
            yield Objection(f"--{flag}", f"{subject} {start.needs_release(added)}.", "Remove it.", before(added))
            yield Objection(f"--{flag}", f"{subject} is gone from kubelet 1.{removed}.", "Remove it.", since(removed))


def gates(start: Start) -> Iterator[Objection]:
    name = "featureGates"
    for gate in _GATE_LIFETIMES.keys() & start.settings.mapping(name).keys():
        locked, removed = _GATE_LIFETIMES[gate]
        yield start.objection(name, f"has {gate}, which is gone from kubelet 1.{removed}", "Remove it.", since(removed))
        if not start.settings.gate(gate, default=True):
            fault = f"turns off {gate}, which is always on from kubelet 1.{locked}"
            yield start.objection(name, fault, "Remove it.", range(locked, removed))


def _types(source: Source) -> Iterator[Objection]:
    """No value is quoted, since any may be a secret."""
    for key, value in source.fields.items():
        expected = expected_type(key, value) or (not is_usable(key, value) and key in FIELDS and FIELDS[key].shape)
        if expected and value != REDACTED:
            message = f"{key} in {source.path} has the wrong type, which is fatal even where a flag replaces it."
            yield Objection(key, message, f"Make it {expected}.")

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MicroShift runs the kubelet inside itself, on a file that it writes at each start from its own `kubelet:` section.

It loads that file without the kubelet's command, so as with a drop-in there are no default eviction thresholds.
"""

from __future__ import annotations

import json
import re
from typing import Any

from ..._core.errors import Refusal
from ..._formats import document
from ..._system.machine import Machine
from ..._system.unit_command import Command
from ..kubelet.state import DROP_IN, Kubelet, Source
from . import openshift, reading
from .base import Distribution, Redactor
from .traits import Traits

_MAIN = "/etc/microshift/config.yaml"
_FOLDER = "/etc/microshift/config.d"
_OURS = f"{_FOLDER}/{reading.OUR_NAME}.yaml"
_DATA = "/var/lib/microshift"
_GENERATED = f"{_DATA}/resources/kubelet/config/config.yaml"
_SECTION = "kubelet"
_FOLDER_SINCE = (1, 31)  # MicroShift 4.18.
_DEFAULTS = {
    "cgroupDriver": "systemd",
    "containerRuntimeEndpoint": "unix:///var/run/crio/crio.sock",
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
}
_BY_RELEASE = ("featureGates", "memorySwap", "maxPods")  # Defaults that only its last file tells.
_FIRST_MINOR = {"4": 13, "5": 36}  # Of Kubernetes, in each major release's .0.


class MicroShift(Distribution):
    name, title = "microshift", "MicroShift"
    markers = ("/etc/microshift", _DATA)
    units = ("microshift.service",)
    processes = multi_call = ("microshift",)
    embedded = True
    program = None
    generated = (_GENERATED,)
    generator = f"is rewritten by MicroShift at each start, from the {_SECTION} section of {_MAIN}"
    automatic = True

    def default_flags(self, machine: Machine, command: Command) -> list[str]:
        names = [_map(content, "node", path).get("hostnameOverride") for path, content in _files(machine).items()]
        named = [f"--hostname-override={name}" for name in names if name]
        return [f"--kubeconfig={_DATA}/resources/kubelet/kubeconfig", *named[-1:]]

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        return []

    def documents(self, machine: Machine) -> list[Source]:
        return [Source(DROP_IN, _GENERATED, fields=reading.read_map(machine, _GENERATED) or _DEFAULTS, generated=True)]

    def regenerated(self, machine: Machine, command: Command, documents: list[Source]) -> list[Source]:
        sections = [
            Source(DROP_IN, path, _SECTION, _map(content, _SECTION, path), home=path == _OURS)
            for path, content in _files(machine).items()
        ]
        kept = {name: value for name, value in documents[0].fields.items() if name in _BY_RELEASE}
        # A key of the section replaces the default whole.
        given = {name for each in sections for name in each.fields}
        defaults = {name: value for name, value in {**_DEFAULTS, **kept}.items() if name not in given}
        return [Source(DROP_IN, "MicroShift's defaults", fields=defaults, generated=True), *sections]

    def why_read_only(self, kubelet: Kubelet) -> str | None:
        if kubelet.version and kubelet.version < _FOLDER_SINCE:
            return f"MicroShift does not read {_FOLDER} before 4.18, so our settings would do nothing. Upgrade it."
        return None

    def read_traits(self, machine: Machine) -> Traits:
        return openshift.read_traits(machine)

    def version_text(self, machine: Machine, command: Command) -> str | None:
        release = re.search(r"\b([45])\.([0-9]{1,2})\.", machine.read(f"{_DATA}/version") or "")
        return f"1.{_FIRST_MINOR[release[1]] + int(release[2])}.0" if release else None

    def captured(self, path: str, text: str, kind: str | None, redactor: Redactor) -> str | None:
        if path == f"{_DATA}/version":
            return "".join(re.findall(r"\b[45]\.[0-9]+\.[0-9]+", text)[:1])
        if path != _MAIN and not path.startswith(f"{_FOLDER}/"):
            return None
        content = document.parse(text, path) if text.strip() else {}
        node = {key: value for key, value in _map(content, "node", path).items() if key == "hostnameOverride"}
        return json.dumps({_SECTION: redactor.fields(_map(content, _SECTION, path)), "node": node}, default=str)


def _files(machine: Machine) -> dict[str, dict[str, Any]]:
    parts = sorted({_OURS, *reading.walk(machine, _FOLDER, ".yaml")}, key=reading.walk_order)
    return {path: reading.read_map(machine, path) for path in (_MAIN, *parts)}


def _map(content: dict[str, Any], key: str, path: str) -> dict[str, Any]:
    section = content.get(key) or {}
    if not isinstance(section, dict):
        raise Refusal(f"{key} in {path} is not a map, so MicroShift will not start. Put its settings below it.")
    return section

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s and RKE2 start the kubelet themselves, with `kubelet-arg` from their files and their command line.

From 1.32 they write their defaults to a drop-in folder at each start, and copy the operator's `config` and
`config-dir` there. Before, they pass flags alone.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, replace

from ..._core.errors import Refusal
from ..._formats import document
from ..._system.machine import Machine
from ..._system.unit_command import Command, variables
from ..kubelet.merge import last_flag
from ..kubelet.state import DROP_IN, KUBELET_ARG, Flags, Source
from . import reading
from .base import Distribution, KubeletProcess, Redactor
from .traits import Traits

_RUN = "/run/k3s"  # RKE2's, too.
_NODE_ID = "/etc/rancher/node/id"
_OPTIONS = ("data-dir", "node-name", "with-node-id", "container-runtime-endpoint", "docker")
_SHORT = {"c": "config", "d": "data-dir"}
_COPIED = ("config", "config-dir")
_EVICTION = "imagefs.available<5%,nodefs.available<5%"


@dataclass(frozen=True)
class _Setup:
    options: dict[str, str]
    sources: list[Source]
    data: str
    drop_ins: str | None  # None for a release that passes flags alone.


class _Rancher(Distribution):
    traits = Traits(starts_runtime=True, runtime_folder=f"{_RUN}/containerd")
    automatic = True
    makes_drop_in_folder = True
    own_options = (*_OPTIONS, *_SHORT)

    def __init__(self) -> None:
        self.program = self.name
        self.markers = (f"/var/lib/rancher/{self.name}/agent", f"/etc/rancher/{self.name}")
        self.own_variables = tuple(f"{self.name.upper()}_{end}" for end in ("CONFIG_FILE", "DATA_DIR", "NODE_NAME"))
        self.generated = (f"*/kubelet.conf.d/00-{self.name}-defaults.conf", "*.d/50-rancher.yaml")
        self.generator = f"is rewritten by {self.title} at each start, or by Rancher from the cluster's settings"

    def default_flags(self, machine: Machine, command: Command) -> list[str]:
        setup = self._setup(machine, command)
        options, agent = setup.options, f"{setup.data}/agent"
        runtime = "cri-dockerd" if _is_on(options, "docker") else "containerd"
        found = {
            "kubeconfig": f"{agent}/kubelet.kubeconfig",
            "container-runtime-endpoint": options.get("container-runtime-endpoint")
            or f"unix://{_RUN}/{runtime}/{runtime}.sock",
            "hostname-override": _node_name(machine, options),
        }
        if setup.drop_ins:
            found["config-dir"] = setup.drop_ins
        else:
            found.update({"eviction-hard": _EVICTION, "fail-swap-on": "false"})
            found["pod-manifest-path"] = f"{agent}/pod-manifests"
        return [f"--{name}={value}" for name, value in found.items() if value]

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        setup = self._setup(machine, command)
        taken = _COPIED if setup.drop_ins else ()
        return [
            replace(each, flags=tuple(flag for flag in each.flags if flag[0] not in taken)) for each in setup.sources
        ]

    def regenerated(self, machine: Machine, command: Command, documents: list[Source]) -> list[Source]:
        """Each file that is copied stands in its copy's place. A copy whose original has gone stays in force."""
        setup = self._setup(machine, command)
        by_place = {each.path: each for each in documents}
        for place, path in _copies(machine, setup).items():
            by_place[place] = Source(DROP_IN, path, fields=reading.read_map(machine, path))
        if not setup.drop_ins:
            return documents
        return [by_place[place] for place in sorted(by_place, key=reading.walk_order)]

    def faults(self, machine: Machine, command: Command) -> list[tuple[str, str]]:
        setup = self._setup(machine, command)
        named = [(flag, last_flag(setup.sources, flag)) for flag in _COPIED if setup.drop_ins and machine.live]
        return [
            (path, f"is named by {KUBELET_ARG} {flag}, but does not exist")
            for flag, path in named
            if path and not machine.exists(reading.absolute(path))
        ]

    def captured(self, path: str, text: str, kind: str | None, redactor: Redactor) -> str | None:
        if path == _NODE_ID:
            return text
        if kind != KUBELET_ARG:
            return None
        kept: dict[str, object] = {}
        for key, value in (document.parse(text, path) if text.strip() else {}).items():
            if key in _OPTIONS:
                kept[key] = value
            elif key in (KUBELET_ARG, f"{KUBELET_ARG}+"):
                items = reading.argument_list(value, path)
                kept[key] = [item for item in items if redactor.keeps_flag(reading.argument(item)[0])]
        return json.dumps(kept, default=str)

    def _setup(self, machine: Machine, command: Command) -> _Setup:
        """The command line outranks the files, and those the environment; but a variable that names the file wins."""
        assigned = variables(machine, command)
        named, data, node = (assigned.get(name, ("", ""))[0] for name in self.own_variables)
        given = {_SHORT.get(name, name): value for name, value in reading.options(machine, command)}
        main = named or given.get("config") or f"/etc/rancher/{self.name}/config.yaml"
        if "://" in main:
            raise Refusal(f"{command.unit} takes its configuration from a URL, which is not read. Give it a file.")
        contents = _files(machine, reading.absolute(main))
        options = {"data-dir": data, "node-name": node}
        for content in contents.values():
            options.update({name: str(content[name] or "") for name in _OPTIONS if name in content})
        options.update({name: given[name] for name in _OPTIONS if name in given})
        data = reading.absolute(options["data-dir"] or f"/var/lib/rancher/{self.name}")
        folder = f"{data}/agent/etc/kubelet.conf.d"
        has_drop_ins = machine.exists(f"{folder}/00-{self.name}-defaults.conf")

        def unwrap(item: str) -> Flags:
            name, value = reading.argument(item)
            adds = not has_drop_ins and item.lstrip("-").startswith(("eviction-hard+", "eviction-hard-"))
            return ((name, f"{_EVICTION},{value}" if adds else value),)

        sources: list[Source] = []
        for path, content in contents.items():
            is_ours = path.endswith(f"/{reading.OUR_NAME}.yaml")
            for key in [key for key in content if key in (KUBELET_ARG, f"{KUBELET_ARG}+")] or [f"{KUBELET_ARG}+"]:
                if key == KUBELET_ARG:  # Without the plus it replaces all before it, ours included.
                    sources = [replace(each, flags=(), home=False) for each in sources]
                found = tuple(flag for item in reading.argument_list(content.get(key), path) for flag in unwrap(item))
                generated = self.regenerates(path)
                sources.append(Source(KUBELET_ARG, path, key, flags=found, home=is_ours, generated=generated))
        sources += reading.wrapped_sources(machine, command, KUBELET_ARG, unwrap)
        return _Setup(options, sources, data, folder if has_drop_ins else None)


class K3s(_Rancher):
    name = title = "k3s"
    units = ("k3s.service", "k3s-agent.service")
    processes = ("k3s-server", "k3s-agent", "k3s")
    multi_call = ("k3s",)
    embedded = True


class Rke2(_Rancher):
    name, title = "rke2", "RKE2"
    units = ("rke2-server.service", "rke2-agent.service")

    def started(self, process: KubeletProcess) -> bool:
        return (last_flag([process.source], "kubeconfig") or "").endswith("/agent/kubelet.kubeconfig") or any(
            unit in self.units for unit in process.units
        )

    def version_text(self, machine: Machine, command: Command) -> str | None:
        return machine.link(f"{self._setup(machine, command).data}/bin")


def _files(machine: Machine, main: str) -> dict[str, dict[str, object]]:
    folder = f"{main}.d"
    names = {name for name in machine.entries(folder) if name.lower().endswith((".yaml", ".yml"))}
    parts = sorted({f"{reading.OUR_NAME}.yaml", *names} - {*machine.folders(folder)})
    return {path: reading.read_map(machine, path) for path in (main, *(f"{folder}/{name}" for name in parts))}


def _copies(machine: Machine, setup: _Setup) -> dict[str, str]:
    """The operator's files, by the path of their copy."""
    folder = setup.drop_ins
    if not folder:
        return {}
    named = (last_flag(setup.sources, flag) for flag in _COPIED)
    file, parts = (reading.absolute(path) if path and not path.startswith(folder) else None for path in named)
    copies = {f"{folder}/10-cli-config.conf": file} if file and machine.exists(file) else {}
    if parts:
        for path in reading.walk(machine, parts, ".conf"):
            copies[f"{folder}/20-cli-config-dir{path[len(parts) :]}"] = path
    return copies


def _is_on(options: dict[str, str], name: str) -> bool:
    return options.get(name, "").lower() == "true"


def _node_name(machine: Machine, options: dict[str, str]) -> str:
    if not _is_on(options, "with-node-id"):
        return options["node-name"]
    name, number = options["node-name"] or machine.value("/proc/sys/kernel/hostname"), machine.value(_NODE_ID)
    return f"{name}-{number}" if name and number else ""

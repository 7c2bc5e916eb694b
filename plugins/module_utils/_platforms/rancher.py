# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s and RKE2 start the kubelet themselves, with `kubelet-arg` from /etc/rancher."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from .._core.kubelet.state import FIXED, KUBELET_ARG, Source
from .._core.platform import Traits
from .._formats import document, flags
from .._system.machine import Machine
from .._system.unit_command import Command
from .base import Clues, Platform, argument_list, as_flag, parse_flags


class _Rancher(Platform):
    makes_drop_in_folder = True
    traits = Traits(starts_runtime=True, runtime_folder="/run/k3s/containerd")

    def __init__(self) -> None:
        agent = f"/var/lib/rancher/{self.name}/agent"
        folder = f"{agent}/etc/kubelet.conf.d"
        self.program = self.name
        self.markers = (agent, f"/etc/rancher/{self.name}")
        self.generated = (f"{folder}/00-{self.name}-defaults.conf", f"{folder}/10-cli-config.conf")
        self.flags = (
            f"--config-dir={folder} --kubeconfig={agent}/kubelet.kubeconfig "
            "--container-runtime-endpoint=unix:///run/k3s/containerd/containerd.sock"
        )

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        main = f"/etc/rancher/{self.name}/config.yaml"
        ours = f"{main}.d/99-coresplit.yaml"
        parts = {f"{main}.d/{name}" for name in machine.entries(f"{main}.d") if name.endswith((".yaml", ".yml"))}
        sources: list[Source] = []
        for path in (main, *sorted({ours, *parts})):
            text = machine.read(path)
            content = document.parse(text, path) if text else {}
            for key in (KUBELET_ARG, f"{KUBELET_ARG}+"):
                if key in content or (path == ours and key != KUBELET_ARG):
                    found = parse_flags([as_flag(item) for item in argument_list(content.get(key), path)])
                    source = Source(KUBELET_ARG, path, key, flags=found, home=path == ours)
                    sources = [source] if key == KUBELET_ARG else [*sources, source]  # Without the plus, it replaces.
        given = [as_flag(value) for name, value in flags.parse(command.words, ()) if name == KUBELET_ARG]
        return [*sources, Source(FIXED, command.path, flags=parse_flags(given), generated=True)] if given else sources

    def captured(self, path: str, text: str, keeps_flag: Callable[[str], bool]) -> str | None:
        if not re.fullmatch(rf"/etc/rancher/{self.name}/config\.yaml.*", path):
            return None
        data = document.parse(text, path) if text.strip() else {}
        kept = {key: data[key] for key in ("data-dir", "node-name") if key in data}
        for key in data.keys() & {KUBELET_ARG, f"{KUBELET_ARG}+"}:
            kept[key] = list(filter(keeps_flag, map(str, data[key] if isinstance(data[key], list) else [data[key]])))
        return json.dumps(kept, sort_keys=True, default=str)


class K3s(_Rancher):
    name = "k3s"
    units = ("k3s.service", "k3s-agent.service")
    processes = ("k3s-server", "k3s-agent", "k3s")
    multi_call = ("k3s",)
    embedded = True


class Rke2(_Rancher):
    name = "rke2"
    units = ("rke2-server.service", "rke2-agent.service")

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        process = clues.process
        if process:
            return process.name == "kubelet" and self.name in " ".join(process.words)
        return super().is_mine(machine, clues)

    def version_text(self, machine: Machine) -> str | None:
        return machine.link("/var/lib/rancher/rke2/bin")

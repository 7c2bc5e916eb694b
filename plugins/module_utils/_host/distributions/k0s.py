# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k0s writes the kubelet's file from a worker profile at each start. Only its own command line is local to a host."""

from __future__ import annotations

from dataclasses import replace

from ..._system import systemd
from ..._system.machine import Machine
from ..._system.unit_command import Command, read_command
from ..kubelet.state import DROP_IN, EXEC_START, EXTRA_ARGS, Flags, Source
from . import reading
from .base import Clues, Distribution, KubeletProcess
from .traits import Traits

_RUN = "/run/k0s"
_CONFIG = f"{_RUN}/kubelet/config.yaml"
_WORKER, _CONTROLLER = "k0sworker.service", "k0scontroller.service"
_PROFILE = {"kubeReservedCgroup": "system.slice", "failSwapOn": False}


class K0s(Distribution):
    name = title = "k0s"
    markers = (f"/etc/systemd/system/{_WORKER}", "/var/lib/k0s/bin/kubelet")
    units = (_WORKER, _CONTROLLER)
    own_options = ("data-dir", "kubelet-root-dir", "single", "enable-worker")
    program = "/var/lib/k0s/bin/kubelet"
    generated = (_CONFIG, "*/kubelet-config.yaml")
    generator = "is rewritten by k0s at each start, from the worker profile"
    automatic = writes_config_at_start = True
    caveat = "`k0s install --force`, which k0sctl runs, rewrites this unit. Put --kubelet-extra-args in its flags too."
    traits = Traits(runtime_folder=f"{_RUN}/containerd")

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        if (
            not clues.process
            and not systemd.is_installed(machine, _WORKER)
            and systemd.is_installed(machine, _CONTROLLER)
        ):
            options = dict(reading.options(machine, read_command(machine, _CONTROLLER)))
            return "true" in (options.get("single"), options.get("enable-worker"))  # Otherwise it has no kubelet.
        return super().is_mine(machine, clues)

    def started(self, process: KubeletProcess) -> bool:
        return any("/k0s/" in word for word in process.words)

    def default_flags(self, machine: Machine, command: Command) -> list[str]:
        options = dict(reading.options(machine, command))
        data = options.get("data-dir") or "/var/lib/k0s"
        older = f"{data}/kubelet-config.yaml"
        return [
            f"--config={older if machine.exists(older) and not machine.exists(_CONFIG) else _CONFIG}",
            f"--root-dir={options.get('kubelet-root-dir') or f'{data}/kubelet'}",
            f"--kubeconfig={data}/kubelet.conf",
        ]

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        given = reading.wrapped_sources(machine, command, EXTRA_ARGS, _unwrap)[-1:]
        if not given and command.is_editable:
            given = [Source(EXEC_START, command.path, EXTRA_ARGS)]
        return [replace(each, flags=tuple(dict(each.flags).items()), home=each.kind == EXEC_START) for each in given]

    def regenerated(self, machine: Machine, command: Command, documents: list[Source]) -> list[Source]:
        """Until k0s has started, /run lacks the file."""
        if not documents or documents[0].fields:
            return documents
        return [documents[0], Source(DROP_IN, "k0s's default profile", fields=_PROFILE, generated=True), *documents[1:]]


def _unwrap(value: str) -> Flags:
    """k0s splits at spaces and knows no quotes. Of a flag that is repeated, it passes only the last."""
    return reading.parse_flags(value.split())

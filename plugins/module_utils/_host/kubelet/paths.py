# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the operator says about a kubelet's layout, now or in an earlier run, held against the host."""

from __future__ import annotations

import posixpath
from dataclasses import replace

from ..._core.errors import Refusal, quoted
from ..._system import record, stored, units
from ..._system.machine import Machine
from ..distributions.base import KubeletProcess
from .state import Paths

SAVED_PATHS = f"{record.FOLDER}/kubelet-paths.json"  # So that every later run understands the layout too.
PATHS_VERSION = 1


def checked_paths(machine: Machine, paths: Paths, process: KubeletProcess | None) -> Paths:
    if paths.service and (fault := _service_fault(machine, paths.service, process)):
        raise Refusal(f"service {quoted(paths.service)} {fault}. Give the unit that runs the kubelet, or leave it out.")
    # With no kubelet running, the file may be yet to come.
    if paths.config_file and process and not machine.exists(paths.config_file):
        raise Refusal(
            f"config_file {quoted(paths.config_file)} does not exist, so the running kubelet does not read it. "
            "Give the file that it does read, or leave it out."
        )
    return paths


def saved_paths(machine: Machine, process: KubeletProcess | None) -> Paths:
    """Those that still hold. The host may have been laid out anew since."""

    def build(saved: dict[str, object]) -> Paths:
        return Paths(**{name: str(path) for name, path in saved.items()})

    fix = "Delete it, and give kubelet_reserved its paths again."
    paths = stored.load(machine, SAVED_PATHS, PATHS_VERSION, build, fix) or Paths()
    if paths.service and _service_fault(machine, paths.service, process):
        paths = replace(paths, service=None)
    if paths.config_file and not machine.exists(paths.config_file):
        paths = replace(paths, config_file=None)
    return paths


def _service_fault(machine: Machine, service: str, process: KubeletProcess | None) -> str:
    if not units.is_defined(machine, service):
        return "does not exist on this host, or is masked"
    alias_of = posixpath.basename(machine.link(f"/etc/systemd/system/{service}") or "")
    if process and process.units and not {service, alias_of} & {*process.units}:
        return f"does not run the kubelet: its process is in {process.units[0]}"
    return ""

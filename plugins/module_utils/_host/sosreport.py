# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An unpacked sosreport, which mirrors most of / but keeps command lines and cgroups as the output of `ps`."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from .._system.machine import Machine, encode
from .host import KUBELET_CONFIG, KUBELET_STATE, THREADS, Host
from .kubelet.state import CONFIG, ENVIRONMENT

COMMANDS = "/sos_commands"

_PS = f"{COMMANDS}/process"
# Which of these a report has depends on the release of sos. All have the same columns.
_LISTINGS = ("ps_auxwww", "ps_auxwwwm", "ps_auxfwww")
_COMMAND = re.compile(r"^\S+ +([0-9]+)(?: +\S+){8} +(?:[| ]*\\_ )?(.*)$", re.MULTILINE)
_CGROUPS = re.compile(r"^ *([0-9]+) .*? ([0-9]+:[^: ]*:/.*)$", re.MULTILINE)
_PROCESS_FILE = re.compile(r"/proc/([0-9]+)/(cmdline|cgroup)")


class Sosreport(Machine):
    def read_bytes(self, path: str) -> bytes | None:
        data = super().read_bytes(path)
        match = _PROCESS_FILE.fullmatch(path) if data is None else None
        if not match:
            return data
        text = (self._commands if match[2] == "cmdline" else self._cgroups).get(match[1])
        return None if text is None else encode(text)

    def entries(self, path: str) -> list[str]:
        """Older releases copy nothing from /proc/PID, and newer ones stop at 2,048 processes."""
        names = super().entries(path)
        return sorted({*names, *self._commands}) if path == "/proc" else names

    @cached_property
    def _commands(self) -> dict[str, str]:
        listing = next(filter(None, (self.read(f"{_PS}/{name}") for name in _LISTINGS)), "")
        return {pid: "\0".join(command.split()) + "\0" for pid, command in _COMMAND.findall(listing)}

    @cached_property
    def _cgroups(self) -> dict[str, str]:
        listings = (self.read(f"{_PS}/{name}") or "" for name in self.entries(_PS) if name.endswith("_cgroup"))
        rows = _CGROUPS.findall(next(listings, ""))
        return {pid: re.sub(r"[,;](?=[0-9]+:)", "\n", cgroups.strip()) + "\n" for pid, cgroups in rows}


def with_gaps(report: Sosreport, host: Host) -> Host:
    """A file that sos did not collect must not pass for one that the host lacks."""
    gaps, kubelet = {**host.gaps, THREADS: "a sosreport has the masks of main threads only"}, host.kubelet
    if kubelet:
        configs = [source.path for source in kubelet.sources if source.kind == CONFIG]
        for path in (*configs, *(path for path, _ in kubelet.faults)):
            if not report.exists(path):
                gaps[KUBELET_CONFIG] = gaps[KUBELET_STATE] = f"the sosreport lacks {path}"
        for path in (kubelet.root_dir, *(source.path for source in kubelet.sources if source.kind == ENVIRONMENT)):
            if not report.exists(path):
                gaps.setdefault(KUBELET_STATE, f"the sosreport lacks {path}")
        if KUBELET_STATE in gaps:  # Then the command line is the best account of its next start, too.
            kubelet = replace(kubelet, configured=kubelet.settings, restart_pending=(), faults=())
    return replace(host, kubelet=kubelet, gaps=gaps)

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read what else places tasks: the kernel's command line, TuneD's profile and systemd's `CPUAffinity`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from .._core.errors import Refusal
from .._core.tuning import PLACING_KEYS, Assignment, Tuning
from .machine import Machine
from .systemd import RUNTIME_UNITS
from .units import read_manager, read_unit

_PROFILE_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
_PROFILE_NAME = re.compile(r"\w[\w.-]*")
_MAX_PROFILES = 32


def read_tuning(machine: Machine) -> Tuning:
    return Tuning(machine.value("/proc/cmdline"), tuple(_tuned(machine)), tuple(_affinities(machine)))


def _affinities(machine: Machine) -> list[Assignment]:
    found = []
    for unit in (None, *RUNTIME_UNITS):
        in_force: list[Assignment] = []
        # systemd skips a file that it cannot parse, too.
        with contextlib.suppress(Refusal):
            for line in read_unit(machine, unit) if unit else read_manager(machine):
                if line.key == "CPUAffinity":
                    # Assignments accumulate, and an empty one resets.
                    assignment = Assignment(line.path, line.section, line.key, line.value)
                    in_force = [*in_force, assignment] if line.value else []
        found += in_force
    return found


def _tuned(machine: Machine) -> list[Assignment]:
    profiles = _PROFILE_NAME.findall(machine.read("/etc/tuned/active_profile") or "")[:_MAX_PROFILES]
    found = []
    for profile in profiles:  # The list grows with each profile's includes.
        paths = [f"{folder}/{profile}/tuned.conf" for folder in _PROFILE_FOLDERS]
        # A profile in /etc that includes its own name builds on the packaged one, so all are read.
        for line in (line for path in paths for line in _assignments(machine, path)):
            if (line.section, line.key) == ("main", "include"):
                included = dict.fromkeys(_PROFILE_NAME.findall(line.value))
                profiles += [name for name in included if name not in profiles][: _MAX_PROFILES - len(profiles)]
            elif line.key in PLACING_KEYS and line.value and line.section != "variables":
                found.append(line)
    return found


def _assignments(machine: Machine, path: str) -> Iterator[Assignment]:
    section = ""
    for line in map(str.strip, (machine.read(path) or "").splitlines()):
        key, equals, value = line.partition("=")
        if line.startswith("["):
            section = line.strip("[]")
        elif equals and not line.startswith(("#", ";")):
            yield Assignment(path, section, key.strip(), value.strip())

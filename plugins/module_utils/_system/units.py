# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What systemd's files say about a unit, and about systemd itself."""

from __future__ import annotations

from collections.abc import Iterable

from .._core.tuning import Assignment
from .._formats import unitfile
from .machine import Machine

# Strongest first. /lib differs from /usr/lib only on older Debian and Ubuntu.
_PREFIXES = ("/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd")
_UNIT_PATH = (
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    "/etc/systemd/system",
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
)


def read_unit(machine: Machine, unit: str) -> list[Assignment]:
    """The unit's file, then its drop-ins. Nothing for a unit that is masked, or has neither."""
    stem, _, kind = unit.rpartition(".")
    family, names, main = stem.partition("@")[0], _names(unit), _unit_file(machine, unit)
    if main and machine.link(main[0]) == "/dev/null":
        return []
    # `user-.slice.d` serves `user-1000.slice`, and `service.d` every service.
    names += [f"{family[: end + 1]}.{kind}" for end in range(len(family) - 1, 0, -1) if family[end] == "-"]
    own = _drop_ins(machine, (f"{folder}/{name}.d" for folder in _UNIT_PATH for name in names))
    if not main and not own:
        return []
    drop_ins = {**_drop_ins(machine, (f"{folder}/{kind}.d" for folder in _UNIT_PATH)), **own}
    return _lines(machine, main, drop_ins)


def is_defined(machine: Machine, unit: str) -> bool:
    """Drop-ins alone do not make a unit, and a masked one cannot be started."""
    return any(machine.link(path) != "/dev/null" for path in _unit_file(machine, unit))


def read_manager(machine: Machine) -> list[Assignment]:
    """system.conf, then its drop-ins."""
    main = _first(machine, (f"{prefix}/system.conf" for prefix in _PREFIXES))
    return _lines(machine, main, _drop_ins(machine, (f"{prefix}/system.conf.d" for prefix in _PREFIXES)))


def _names(unit: str) -> list[str]:
    """Its own, and its template's."""
    stem, _, kind = unit.rpartition(".")
    family, at, _ = stem.partition("@")
    return list(dict.fromkeys([unit, f"{family}{at}.{kind}"]))


def _unit_file(machine: Machine, unit: str) -> list[str]:
    return _first(machine, (f"{folder}/{name}" for name in _names(unit) for folder in _UNIT_PATH))


def _first(machine: Machine, paths: Iterable[str]) -> list[str]:
    return next(([path] for path in paths if machine.exists(path) or machine.link(path) == "/dev/null"), [])


def _drop_ins(machine: Machine, folders: Iterable[str]) -> dict[str, str]:
    """Paths by file name. A name in a stronger folder hides the same name in the others."""
    found: dict[str, str] = {}
    for folder in folders:
        for name in machine.entries(folder):
            if name.endswith(".conf") and not name.startswith("."):
                found.setdefault(name, f"{folder}/{name}")
    return found


def _lines(machine: Machine, main: list[str], drop_ins: dict[str, str]) -> list[Assignment]:
    paths = main + [drop_ins[name] for name in sorted(drop_ins)]
    return [Assignment(path, *line) for path in paths for line in unitfile.parse(machine.read(path) or "", path)]

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A capture's own file: its version, and what only the live host could tell, by clocks, file times and commands."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._core.errors import MALFORMED, Refusal
from .._system.machine import Machine
from .host import Host
from .kubelet.fields import FIELDS, check_shapes
from .kubelet.state import PROTECTED_SYSCTLS, Kubelet, Origin, Preconditions, Settings

PATH = "/coresplit/capture.json"
VERSION = 1


def write(host: Host) -> str:
    notes: dict[str, object] = {"version": VERSION}
    if kubelet := host.kubelet:
        notes["kubelet"] = {
            "version": kubelet.version,
            "initialised": kubelet.initialised,
            "restart_pending": kubelet.restart_pending,
            "running": kubelet.running and _plain(kubelet.running),
            "proven": kubelet.proven,
            "unconfirmed": kubelet.unconfirmed,
            "default_eviction": kubelet.configured.default_eviction,
            "preconditions": vars(kubelet.preconditions),
        }
    if distribution := host.distribution:
        notes[distribution.name] = {
            name: getattr(distribution, name) for name in ("active", "floating", "stale_marker")
        }
    return json.dumps(notes, indent=1, default=str) + "\n"


def load(machine: Machine) -> dict[str, Any]:
    """Nothing for a tree that is not a capture."""
    text = machine.read(PATH)
    if text is None:
        return {}
    try:
        notes: dict[str, Any] = json.loads(text)
        if notes["version"] <= VERSION:
            return notes
        version = int(notes["version"])
    except MALFORMED as error:
        raise _corrupt(machine, error) from None
    raise Refusal(f"The capture {machine.root} has version {version}, from a newer release. Upgrade coresplit.aio.")


def restore(machine: Machine, host: Host) -> Host:
    notes = load(machine)
    try:
        if host.kubelet and "kubelet" in notes:
            host = replace(host, kubelet=_kubelet(host.kubelet, notes["kubelet"]))
        if (distribution := host.distribution) and distribution.name in notes:
            active, floating, marker = (
                notes[distribution.name][name] for name in ("active", "floating", "stale_marker")
            )
            told = replace(distribution, floating=bool(floating), stale_marker=str(marker) if marker else None)
            host = replace(host, distribution=replace(told, active=None if active is None else bool(active)))
    except MALFORMED as error:
        raise _corrupt(machine, error) from None
    return host


def _plain(settings: Settings) -> dict[str, object]:
    """Other fields may be secret."""
    return {
        "values": {name: value for name, value in settings.values.items() if name in FIELDS},
        "origins": {name: list(map(vars, found)) for name, found in settings.origins.items() if name in FIELDS},
    }


def _kubelet(kubelet: Kubelet, notes: dict[str, Any]) -> Kubelet:
    """Release 1.0.0 wrote only the version, `initialised`, `restart_pending` and `running`."""
    default_eviction = bool(notes.get("default_eviction", kubelet.configured.default_eviction))
    running = None
    if plain := notes["running"]:
        check_shapes(plain["values"], PATH)
        origins = {name: tuple(Origin(**each) for each in found) for name, found in plain["origins"].items()}
        others = {name: value for name, value in kubelet.settings.values.items() if name not in FIELDS}
        running = Settings({**others, **plain["values"]}, origins, default_eviction)
    major, minor, patch = map(int, notes["version"] or (0, 0, 0))
    return replace(
        kubelet,
        version=(major, minor, patch) if major else None,
        initialised=bool(notes["initialised"]),
        restart_pending=tuple(map(str, notes["restart_pending"])),
        running=running,
        configured=replace(kubelet.configured, default_eviction=default_eviction),
        unconfirmed=tuple(map(str, notes.get("unconfirmed", ()))),
        proven=bool(notes.get("proven")),
        preconditions=_preconditions(**notes.get("preconditions", {})),
    )


def _preconditions(
    swap: Iterable[str] = (),
    sysctls: Mapping[str, int] | None = None,
    storage: int | None = None,
    deleted_checkpoints: Iterable[str] = (),
) -> Preconditions:
    known = {key: int(value) for key, value in (sysctls or {}).items() if key in PROTECTED_SYSCTLS}
    return Preconditions(tuple(map(str, swap)), known, storage and int(storage), tuple(map(str, deleted_checkpoints)))


def _corrupt(machine: Machine, error: Exception) -> Refusal:
    return Refusal(f"{PATH} in the capture {machine.root} is corrupt ({type(error).__name__}). Capture the host again.")

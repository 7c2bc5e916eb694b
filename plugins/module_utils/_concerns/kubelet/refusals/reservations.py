# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reservations and eviction thresholds that the kubelet rejects."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._core.errors import quoted
from ...._core.quantity import cores, format_bytes, parse_bytes, parse_millicores
from ...._host.kubelet.allocatable import eviction_threshold, reserved_millicores, withheld_memory
from ...._host.kubelet.state import RESERVATIONS
from .start import Objection, Start, before

STORAGE = "ephemeral-storage"
_RESOURCES = ("cpu", "memory", STORAGE, "pid")
_SIGNALS = """memory.available allocatableMemory.available nodefs.available nodefs.inodesFree imagefs.available
imagefs.inodesFree pid.available containerfs.available containerfs.inodesFree""".split()  # noqa: SIM905
_PERCENTAGE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})%")


def cpu_list(start: Start) -> Iterator[Objection]:
    name = "reservedSystemCPUs"
    text = start.settings.values.get(name, "")
    if not re.fullmatch(r"(?:[0-9]+(?:-[0-9]+)?(?:,(?!$)|$))*", str(text)):
        yield start.objection(name, f"is {quoted(text)}", 'Give text with numbers and ranges only, like "0-1,4".')
    elif offline := start.settings.reserved_cpus - start.topology.online:
        yield start.objection(
            name, f"names CPUs {offline}, which are not online", f"Choose from {start.topology.online}."
        )


def amounts(start: Start) -> Iterator[Objection]:
    settings = start.settings
    for name in RESERVATIONS:
        for resource, amount in settings.mapping(name).items():
            if resource not in _RESOURCES:
                yield start.objection(name, f"reserves {quoted(resource)}", f"Keep to {', '.join(_RESOURCES)}.")
            elif resource == "cpu" and settings.values.get("reservedSystemCPUs"):
                continue  # The list replaces it before it is read.
            elif parse_millicores(amount, f"{resource} of {settings.where(name)}") < 0:
                yield start.objection(name, f"reserves {amount} of {resource}", "Give an amount of zero or more.")
    qos = settings.values.get("qosReserved")
    for resource, share in qos.items() if isinstance(qos, dict) else ():
        if resource != "memory" or not re.fullmatch("(?:100|[0-9]{1,2})%", str(share)):
            yield start.objection("qosReserved", "is not a share of memory", "Write it like {memory: 50%}.")


def capacity(start: Start) -> Iterator[Objection]:
    settings, memory, online = start.settings, start.memory, len(start.topology.online)
    name = "systemReserved"
    if reserved_millicores(settings) > 1000 * online:
        fault = f"reserves {cores(reserved_millicores(settings))} CPUs in all, and the host has {online}"
        yield start.objection(name, fault, "Reserve fewer.")
    if memory and withheld_memory(settings, memory) > memory.total:
        fault = (
            f"withholds {format_bytes(withheld_memory(settings, memory))} of memory with kubeReserved and the eviction "
            f"threshold, and the host has {format_bytes(memory.total)}"
        )
        yield start.objection(name, fault, "Reserve less.")
    if storage := start.kubelet.preconditions.storage:
        withheld = sum(parse_bytes(settings.mapping(each).get(STORAGE, 0)) for each in RESERVATIONS)
        if withheld + eviction_threshold(settings, "nodefs.available", storage) > storage:
            fault = f"withholds more {STORAGE} than the {format_bytes(storage)} that {start.kubelet.root_dir} has"
            yield start.objection(name, f"{fault}, with kubeReserved and the eviction threshold", "Reserve less.")


def eviction(start: Start) -> Iterator[Objection]:
    settings = start.settings
    for name in ("evictionHard", "evictionSoft"):
        for signal, value in settings.mapping(name).items():
            yield from _signal(start, name, signal)
            if not _is_threshold(str(value), f"{signal} of {settings.where(name)}"):
                fix = "Give an amount above zero, or a percentage. 0% turns it off."
                yield start.objection(name, f"sets {quoted(signal)} to {quoted(value)}", fix)
    for signal, value in settings.mapping("evictionSoft").items():
        if signal not in settings.mapping("evictionSoftGracePeriod") and value not in ("0%", "100%"):
            fault = f"has {quoted(signal)}, which has no grace period"
            yield start.objection("evictionSoft", fault, "Give it one in evictionSoftGracePeriod.")
    name = "evictionMinimumReclaim"
    reclaims = settings.values.get(name)
    for signal, value in reclaims.items() if isinstance(reclaims, dict) else ():
        yield from _signal(start, name, signal)
        if str(value).startswith("-"):
            yield start.objection(name, f"sets {quoted(signal)} to {quoted(value)}", "Give an amount of zero or more.")


def _signal(start: Start, name: str, signal: str) -> Iterator[Objection]:
    if signal not in _SIGNALS:
        yield start.objection(name, f"has {quoted(signal)}, which is no signal", f"Choose from {', '.join(_SIGNALS)}.")
    elif signal.startswith("containerfs"):
        yield start.objection(name, f"has {signal}, which {start.needs_release(29)}", "Remove it.", before(29))


def _is_threshold(text: str, subject: str) -> bool:
    share = _PERCENTAGE.fullmatch(text)
    return float(share[1]) <= 100 if share else parse_millicores(text, subject) > 0

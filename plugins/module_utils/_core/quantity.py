# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Kubernetes quantities, as the kubelet reads them. For what people type, see `inputs.memory`."""

from __future__ import annotations

import re

from .errors import Refusal, quoted

KI = 1 << 10
MI = 1 << 20
GI = 1 << 30

_BINARY = {"Ei": 1 << 60, "Pi": 1 << 50, "Ti": 1 << 40, "Gi": GI, "Mi": MI, "Ki": KI}
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_MICROSECONDS = {"ns": 0.001, "us": 1, "µs": 1, "ms": 1000, "s": 1e6, "m": 6e7, "h": 3.6e9}
_QUANTITY = re.compile(
    r"([+-]?)(?=\.?[0-9])([0-9]{0,30})(?:\.([0-9]{0,30}))?(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))"
)


def parse_bytes(value: object, name: str = "The quantity") -> int:
    return _scaled(value, name, 0)


def parse_millicores(value: object, name: str = "The quantity") -> int:
    return _scaled(value, name, 3)


def parse_microseconds(text: str) -> float | None:
    """A duration as Go writes one, like `1s500ms`; None for anything else."""
    parts = re.findall(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)(ns|us|µs|ms|s|m|h)", text)
    if not parts or "".join(map("".join, parts)) != text:
        return None
    return sum(float(number) * _MICROSECONDS[unit] for number, unit in parts)


def format_bytes(count: int) -> str:
    """The shortest exact spelling: `16500Mi`, `2Gi`, `2G`, or plain bytes."""
    units = {**_BINARY, "G": 10**9, "M": 10**6, "k": 10**3, "": 1}
    exact = (f"{count // size}{suffix}" for suffix, size in units.items() if count % size == 0)
    return min(exact, key=lambda text: len(text.rstrip("i"))) if count else "0"


def readable_bytes(count: int) -> str:
    """Rounded, for people: `310 MiB` or `2.4 GiB`."""
    return f"{count / GI:.1f} GiB" if count >= GI else f"{count / MI:.0f} MiB"


def cores(millicores: int) -> float:
    """A CPU figure as `kubectl` users think of it: 32, or 35.5."""
    return millicores // 1000 if millicores % 1000 == 0 else millicores / 1000


def _scaled(value: object, name: str, power: int) -> int:
    """The value times 10**power, rounded up as Kubernetes does. Integers throughout, as floats would drift."""
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match:
        raise Refusal(f'{name} {quoted(value)} is not a Kubernetes quantity. Write it like "500m" or "1536Mi".')
    sign, whole, fraction, exponent, suffix = match.groups("")
    digits = int(sign + whole + fraction) * _BINARY.get(suffix, 1)
    power += int(exponent or _POWERS_OF_TEN.get(suffix, 0)) - len(fraction)
    scale: int = 10 ** abs(power)
    return digits * scale if power >= 0 else -(-digits // scale)

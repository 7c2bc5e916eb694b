# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Values as people write them. Variables, modules and filters all come through here.

Every reader takes the value and the name to blame, and returns a clean value or raises `Refusal`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from .cgroups import UNIT_TYPES
from .cpuset import MAX_CPUS, CpuSet
from .devices import whole_address
from .errors import Refusal, quoted
from .quantity import parse_bytes

K = TypeVar("K")
T = TypeVar("T")

_LONGEST_TEXT = 8 * MAX_CPUS  # Room to name every CPU one by one.
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")
_MEMORY = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?([A-Za-z]{0,3})")
_UNIT_NAME = re.compile(r"[A-Za-z0-9:_\\][A-Za-z0-9:_.\\@-]{0,240}")
_INTERFACE = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,14}")
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "f", "0"), False),
}


def cpu_list(value: object, name: str) -> CpuSet:
    parts = value if isinstance(value, (list, tuple)) else [value]
    text = ",".join(_scalar(part, name, 'a CPU list, like "0-1,4"') for part in parts).translate(_DASHES)
    text = re.sub(" ?- ?", "-", " ".join(text.split()))
    return CpuSet.parse(re.sub(" ?, ?| ", ",", text), name)


def online_cpus(value: object, name: str, online: CpuSet) -> CpuSet:
    """A CPU list that something can run on."""
    cpus = cpu_list(value, name)
    if not cpus or cpus - online:
        cause = f"has CPU {cpus - online}, which is offline or absent" if cpus else "is empty"
        raise Refusal(f'{name} {quoted(value)} {cause}. Choose from "{online}".')
    return cpus


def count(value: object, name: str) -> int:
    expected = "a whole number, like 2"
    text = _scalar(int(value) if isinstance(value, float) and value.is_integer() else value, name, expected)
    if not re.fullmatch("[0-9]{1,9}", text):
        raise Refusal(f"{name} {quoted(value)} is not a count. Give {expected}.")
    return int(text)


def boolean(value: object, name: str) -> bool:
    word = str(value).lower() if isinstance(value, bool) else _scalar(value, name, "true or false").lower()
    if word not in _BOOLEANS:
        raise Refusal(f"{name} {quoted(value)} is not a boolean. Give true or false.")
    return _BOOLEANS[word]


def choice(value: object, name: str, choices: Sequence[str]) -> str:
    """One of `choices`, in any letter case, spelt as `choices` spells it."""
    expected = "one of " + ", ".join(choices)
    word = _scalar(value, name, expected).lower().replace("-", "_")
    for candidate in choices:
        if candidate.lower().replace("-", "_") == word:
            return candidate
    raise Refusal(f"{name} {quoted(value)} is not a known value. Give {expected}.")


def words(value: object, name: str) -> tuple[str, ...]:
    """A list, or one text with commas or spaces."""
    parts = value if isinstance(value, (list, tuple)) else [value]
    found = (word for part in parts for word in _scalar(part, name, "a list of names").replace(",", " ").split())
    return tuple(dict.fromkeys(found))


def choices(value: object, name: str, known: Sequence[str]) -> tuple[str, ...]:
    chosen = {choice(word, name, known) for word in words(value, name)}
    return tuple(word for word in known if word in chosen)


def unit(value: object, name: str) -> str:
    """A systemd unit name, safe to put in a path or a unit file. As with systemctl, `.service` is implied."""
    text = _scalar(value, name, 'a unit name, like "ovs-vswitchd.service"')
    if text != "-.slice" and not _UNIT_NAME.fullmatch(text):
        raise Refusal(f'{name} {quoted(value)} is not a systemd unit name. Write it like "ovs-vswitchd.service".')
    return text if text.endswith(UNIT_TYPES) else text + ".service"


def units(value: object, name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(unit(word, name) for word in words(value, name)))


def memory(value: object, name: str) -> int:
    """Bytes. A spelling that could mean two amounts is refused, with the likely one."""
    expected = 'an amount with a unit, like "1536Mi"'
    match = _MEMORY.fullmatch(_scalar(str(value) if isinstance(value, float) else value, name, expected))
    if not match:
        raise Refusal(f"{name} {quoted(value)} is not an amount of memory. Give {expected}.")
    number, suffix = match.groups()
    if re.fullmatch("[kmgtpe]ib?", suffix.lower()):
        return parse_bytes(f"{number}{suffix[0].upper()}i")
    if suffix in ("k", "M", "G", "T") or (not suffix and float(number) == 0):
        return parse_bytes(number + suffix)
    if not suffix:
        cause, likely = "it has no unit, and Kubernetes would read bytes", _likely_spelling(number)
    elif suffix == "m":
        cause, likely = 'to Kubernetes, "m" is a thousandth of a byte', f"{number}Mi"
    elif re.fullmatch("[kmgt]b?", suffix.lower()):
        cause, likely = f'"{suffix}" can mean powers of 1000 or of 1024', f"{number}{suffix[0].upper()}i"
    else:
        raise Refusal(f'{name} {quoted(value)} has the unknown unit "{suffix}". Give {expected}.')
    raise Refusal(f'{name} {quoted(value)} is ambiguous: {cause}. Did you mean "{likely}"?')


def per_node(value: object, name: str, read: Callable[[object, str], T]) -> T | dict[int, T]:
    """One value for the host, or a map of NUMA node to value. JSON turns the node ids into text on the way."""
    if not isinstance(value, Mapping):
        return read(value, name)
    return dict(sorted(_keyed(value, name, lambda key: count(key, f"{name}'s NUMA node"), read).items()))


def per_place(value: object, name: str, read: Callable[[object, str], T]) -> T | dict[int | str, T]:
    """Like `per_node`, but a NIC's name or a PCI address may stand for its node."""
    if not isinstance(value, Mapping):
        return read(value, name)
    places = _keyed(value, name, lambda key: _place(key, name), read)
    return dict(sorted(places.items(), key=lambda item: (isinstance(item[0], str), item[0])))


def _place(key: object, name: str) -> int | str:
    text = str(key).strip()
    if re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    if address := whole_address(text):
        return address
    if not isinstance(key, str) or not _INTERFACE.fullmatch(text):
        raise Refusal(
            f"{name} has the key {quoted(key)}, which is no NUMA node, NIC name or PCI address. "
            'Write it like 0, ens1f0 or "0000:18:00.0": without quotes, YAML reads some addresses as numbers.'
        )
    return text


def _keyed(
    value: Mapping[object, object], name: str, read_key: Callable[[object], K], read: Callable[[object, str], T]
) -> dict[K, T]:
    found: dict[K, T] = {}
    for written, item in value.items():
        key = read_key(written)
        if key in found:
            raise Refusal(f"{name} names {'NUMA node ' * isinstance(key, int)}{key} twice. Keep one.")
        found[key] = read(item, f"{name}[{key}]")
    return found


def _likely_spelling(number: str) -> str:
    """Nobody reserves under 256 MiB or over a million."""
    if float(number) < 256:
        return f"{number}Gi"
    return f"{number}Mi" if float(number) < 1 << 20 else f"{round(float(number) / (1 << 20))}Mi"


def _scalar(value: object, name: str, expected: str) -> str:
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        return value.strip()
    if isinstance(value, int) and not isinstance(value, bool) and value.bit_length() <= 64:
        return str(value)
    cause = "is too long" if isinstance(value, str) else "is of the wrong kind"
    raise Refusal(f"{name} {quoted(value)} {cause}. Give {expected}.")

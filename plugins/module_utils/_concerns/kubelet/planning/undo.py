# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes our own edits out of the kubelet's files, and leaves everyone else's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...._host.kubelet.fields import FIELDS, MANAGED, MAP, same
from ...._host.kubelet.locate import reread
from ...._host.kubelet.merge import merge, values_of
from ...._host.kubelet.state import FIXED, Kubelet
from ...._system.machine import Machine
from ...._system.record import Original
from .edit import Edit, Preview, edited


def without_ours(machine: Machine, kubelet: Kubelet, entry: Original) -> tuple[str | None, list[str]]:
    """A file's text with our edits undone, and what to tell about the keys that were left."""
    path = entry.target
    text = machine.read(path)
    if text in (entry.ours, entry.original):
        return entry.original, []
    sources = [source for source in kubelet.sources if source.path == path and source.kind != FIXED]
    if text is None or not sources:
        return text, [f"{path} was replaced or removed since it was edited, and is left as it is."]
    original, ours, now = (_values(machine, kubelet, path, each) for each in (entry.original, entry.ours, text))
    edits, warnings = [], []
    for name in MANAGED:
        value, taken = _reverted(name, original.get(name), ours.get(name), now.get(name))
        warnings += [f"{key} in {path} was changed by someone else since it was set, and is left." for key in taken]
        if value != now.get(name):
            holders = [source for source in sources if name in values_of(source)]
            edits.append(Edit((holders or sources)[-1], name, value))
    return edited(machine, edits).get(path, text), warnings


def _values(machine: Machine, kubelet: Kubelet, path: str, text: str | None) -> dict[str, Any]:
    """What the file would set, if it held this text."""
    sources = reread(Preview(machine, {path: text}), kubelet).sources
    own = [source for source in sources if source.path == path]
    return values_of(own[0]) if len(own) == 1 else dict(merge(own).values)


def _reverted(name: str, original: Any, ours: Any, now: Any) -> tuple[Any, Sequence[str]]:
    """The value to go back to, and the keys that are no longer ours."""
    if original == ours or now == original:
        return now, ()
    if now == ours or (now is not None and same(name, now, ours)):
        return original, ()
    if FIELDS[name].shape != MAP:
        return now, [name]
    value = dict(now or {})
    taken = list(_revert_keys(name, original or {}, ours or {}, value))
    return value or None, taken


def _revert_keys(name: str, original: dict[str, Any], ours: dict[str, Any], value: dict[str, Any]) -> Iterator[str]:
    for key in {**original, **ours}:
        if original.get(key) in (ours.get(key), value.get(key)):
            continue
        if not same(name, {key: value.get(key)}, {key: ours.get(key)}):
            yield f"{name}.{key}"
        elif key in original:
            value[key] = original[key]
        else:
            del value[key]

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which source gets each new value: the one that wins, unless it is regenerated and a stronger home exists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...._host.kubelet.fields import FIELDS, MAP, PER_NODE, TEXT
from ...._host.kubelet.merge import values_of
from ...._host.kubelet.state import Settings, Source


class Edit(NamedTuple):
    source: Source
    name: str
    value: Any  # All that this source is to say about the field; None is nothing.


def place(sources: Sequence[Source], current: Settings, wanted: Mapping[str, Any]) -> list[Edit]:
    return [edit for name, value in wanted.items() for edit in _place(sources, current, name, value)]


def _place(sources: Sequence[Source], current: Settings, name: str, value: Any) -> Iterator[Edit]:
    ranks = [rank for rank, source in enumerate(sources) if name in values_of(source)]
    holders = [sources[rank] for rank in ranks]
    homes = [source for source in sources[ranks[-1] if ranks else 0 :] if source.home]
    if holders and not (holders[-1].generated and homes):
        homes = [holders[-1]]
    if not homes:
        return
    target = homes[0]
    if value is None:
        if FIELDS[name].shape == TEXT and not target.generated and any(holder.generated for holder in holders):
            yield Edit(target, name, "")  # It outlasts the value's return to the regenerated file.
        else:
            yield from (Edit(holder, name, None) for holder in holders)
        return
    for holder in holders:
        if holder is not target and holder.has_flags == target.has_flags:
            yield from _without_leftovers(holder, name, value)
    if FIELDS[name].shape == MAP and not target.has_flags:
        # Files merge by key, so the other keys stay where they are. A flag must carry them all.
        own, merged = values_of(target).get(name) or {}, current.mapping(name)
        value = {key: item for key, item in value.items() if key in own or merged.get(key) != item}
    yield Edit(target, name, value)


def _without_leftovers(holder: Source, name: str, value: Any) -> Iterator[Edit]:
    """Sources of one kind accumulate, so what is no longer wanted must leave the weaker ones too."""
    own = values_of(holder)[name]
    if FIELDS[name].shape == PER_NODE and holder.has_flags:
        yield Edit(holder, name, None)
    elif FIELDS[name].shape == MAP and own and not own.keys() <= value.keys():
        yield Edit(holder, name, {key: item for key, item in own.items() if key in value} or None)

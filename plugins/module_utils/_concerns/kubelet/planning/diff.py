# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a diff shows of the kubelet's files: the settings that change, and nothing that stands near them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._core.changes import Change, file_event
from ...._host.kubelet.fields import BY_FLAG, FIELDS
from ...._host.kubelet.state import Source
from ...._system.files import file_changes
from ...._system.machine import Machine
from .edit import Texts


def shown_changes(machine: Machine, texts: Texts, before: Sequence[Source], after: Sequence[Source]) -> list[Change]:
    """`before` and `after` are the kubelet's sources without and with these texts."""
    return [_shown(change, before, after) for change in file_changes(machine, dict(texts))]


def _shown(change: Change, before: Sequence[Source], after: Sequence[Source]) -> Change:
    old, new = (list(_settings(sources, change.target)) for sources in (before, after))
    removed = "".join(f"{line}\n" for line in old if line not in new)
    added = "".join(f"{line}\n" for line in new if line not in old)
    if not (removed or added):
        added = file_event(change)
    return replace(change, shown=(removed, added))


def _settings(sources: Sequence[Source], path: str) -> Iterator[str]:
    for source in sources:
        if source.path == path:
            yield from (f"--{flag}={text}" for flag, text in source.flags if flag in BY_FLAG)
            fields = ((name, value) for name, value in source.fields.items() if name in FIELDS)
            yield from (f"{name}: {json.dumps(value, default=str)}" for name, value in fields)

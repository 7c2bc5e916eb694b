# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which areas --tags and --skip-tags have left of converge."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils._concerns.registry import AREAS
from ._fleet import SELECTED


def callers_tags(tags: Iterable[object]) -> list[str]:
    """The tags that a playbook has put on converge itself. Two uses of it with the same ones select alike."""
    return sorted(set(map(str, tags)) - {*AREAS, "always"})


def selected_areas(task_vars: Mapping[str, Any], tags: Iterable[object]) -> list[str]:
    """A selecting task runs once for all hosts, so it counts even if the first host's `when` skipped it."""
    results = {area: task_vars.get(SELECTED + area) or {} for area in AREAS}
    return [area for area, each in results.items() if each.get("skipped") or each.get("tags") == callers_tags(tags)]

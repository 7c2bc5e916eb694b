# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What --tags and --skip-tags leave of a run. Each area is a tag."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils._concerns.registry import AREAS


def selected_areas(task_vars: Mapping[str, Any], tags: Iterable[str]) -> list[str]:
    """`tags` are those of the task that asks. Any but an area's were put on converge by its caller."""
    callers = set(tags) - set(AREAS)
    return [area for area in AREAS if is_selected(task_vars, {area, *callers})]


def is_selected(task_vars: Mapping[str, Any], tags: set[str]) -> bool:
    """Whether Ansible would run a task with these tags."""
    wanted, skipped = set(task_vars["ansible_run_tags"]), set(task_vars["ansible_skip_tags"])
    kind = "tagged" if tags else "untagged"
    is_wanted = "always" in tags or tags & wanted or ("never" not in tags and {"all", kind} & wanted)
    is_skipped = {*tags, kind} & skipped or ("all" in skipped and "always" not in tags)
    return bool(is_wanted and not is_skipped)

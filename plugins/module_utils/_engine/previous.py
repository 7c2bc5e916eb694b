# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that take a host wholly back to the declaration before the last one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._concerns import registry
from .._core.declaration import OPTIONS, Applied
from .._core.errors import Refusal
from .._host.host import Host
from .._host.resolve import complete_options
from .._system.record import Record
from . import give_up


def options(host: Host, record: Record) -> dict[str, object] | None:
    """None if there was no earlier declaration. An option that is left out would stay as the last one set it."""
    if record.previous is None:
        return None
    wanted, last = complete_options(record.previous), record.applied.options if record.applied else {}
    for concern in registry.CONCERNS:
        if any(name in last for name in concern.options):
            unset = {name: value for name, value in concern.unset_values(wanted).items() if name in last}
            earlier = {name: value for name, value in concern.earlier_values(host, record).items() if name in last}
            wanted = {**unset, **_filled(wanted, earlier)}
    staying = [f"coresplit_{name}" for name in last if name not in wanted and name not in OPTIONS]
    taken_on = (area for area in host.kept if area not in _managed(record.previous, wanted))
    staying += [f"the area {area}" for area in taken_on if give_up.is_left(host, area)]
    if staying:
        raise Refusal(
            f"Nothing was changed: the previous declaration does not cover {', '.join(staying)}, so the host would go "
            "only part of the way back. Converge with the values that you want, or reset to original first."
        )
    return wanted


def _managed(applied: Applied, settings: Mapping[str, object]) -> list[str]:
    return registry.managed_areas(registry.read_options(applied.options)["manage"], settings)


def _filled(given: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Maps are filled key by key, since the host keeps a page size or a policy option that a map leaves out."""
    result = {**earlier, **given}
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(earlier.get(key), Mapping):
            result[key] = _filled(value, earlier[key])
    return result

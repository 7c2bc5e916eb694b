# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The commands that back a change out."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..module_utils._concerns.registry import CONSENTS
from ..module_utils._core.steps import DEFAULT_CONSENTS, OWN_MODULE
from ..module_utils._core.wording import plain

ORIGINAL, PREVIOUS, RECORDED = "original", "previous", "recorded"  # The values of coresplit_reset_to.
EVERYTHING = "everything"  # The declaration did not change, so only a whole reset goes further back.
INVENTORY = "inventory"  # What backs a reset out.

_EFFECTS = {
    ORIGINAL: "back to the state before coresplit",
    PREVIOUS: "back to the declaration before this change",
    RECORDED: "back to the declaration before this change",
    EVERYTHING: "the declaration is unchanged, so this undoes all that coresplit has ever done",
    INVENTORY: "back to the split that the inventory declares",
}
# Lines of the diff of the step that records the declaration.
_DECLARED, _FIRST, _ONLY_AREAS = "declared ", "declared split: ", "declared areas kept at boot: "


class WayBack(NamedTuple):
    hosts: list[str]
    effect: str
    command: str


def records(step: Mapping[str, Any]) -> bool:
    """Whether this step records a declaration that the host did not have."""
    return any(not line.startswith(_ONLY_AREAS) for line in _declared(step))


def destination(steps: Sequence[Mapping[str, Any]], is_recorded: bool = True) -> str:
    """Where a host has to go to be rid of these steps. `is_recorded` is false if they stopped before the record."""
    if any(str(step.get("stage")).startswith("undo") for step in steps):
        return INVENTORY
    if any(line.startswith(_FIRST) for step in steps for line in _declared(step)):
        return ORIGINAL
    if not any(map(records, steps)):
        return EVERYTHING
    return PREVIOUS if is_recorded else RECORDED


@dataclass(frozen=True)
class Commands:
    """What a command needs of the run that it is to back out."""

    inventories: Sequence[str] = ()
    group: Collection[str] = ()  # The hosts that the playbooks choose by default.
    has_approval: bool = False

    def ways_back(self, hosts: Iterable[Mapping[str, Any]]) -> list[WayBack]:
        """One for all the hosts that have the same `back_to`. Each also has a `name`, and the consents `allow`."""
        alike: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for host in hosts:
            allow = tuple(consent for consent in CONSENTS if consent in host["allow"])
            alike.setdefault((host["back_to"], allow), []).append(host["name"])
        return [WayBack(names, _EFFECTS[to], self._command(to, allow, names)) for (to, allow), names in alike.items()]

    def _command(self, to: str, allow: Sequence[str], names: Sequence[str]) -> str:
        variables = {
            **({"reset_to": to} if to in (PREVIOUS, RECORDED) else {}),
            **({"allow": ",".join(allow)} if set(allow) - set(DEFAULT_CONSENTS) else {}),
            **({"approved_plan": ""} if self.has_approval else {}),
            **({} if all(name in self.group for name in names) else {"hosts": "all"}),
        }
        words = [
            "ansible-playbook",
            "coresplit.aio.converge" if to == INVENTORY else "coresplit.aio.reset",
            *(word for name, value in variables.items() for word in ("-e", f"coresplit_{name}={value}")),
            *(word for source in self.inventories for word in ("-i", source)),
            f"--limit={','.join(names)}",
        ]
        return shlex.join(map(plain, words))


def _declared(step: Mapping[str, Any]) -> list[str]:
    entries = step["diff"] if step["module"] == OWN_MODULE else ()
    lines = (line for entry in entries for side in ("before", "after") for line in entry[side].splitlines())
    return [line for line in lines if line.startswith(_DECLARED)]

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a kubelet would refuse to start, by every reason that we know."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from ...._core.errors import Refusal
from ...._host.kubelet.checkpoints import invalid_checkpoints
from ...._host.kubelet.state import Kubelet
from . import cgroups, decoding, managers, reservations, values
from .start import NEWEST, OLDEST, RELEASES, Objection, Start

_Rule = Callable[[Start], Iterable[Objection]]

# What these find depends on the settings alone, and what the next find can change under a running kubelet.
_SETTINGS_RULES: tuple[_Rule, ...] = (
    decoding.files,
    decoding.flags,
    decoding.gates,
    values.choices,
    values.numbers,
    values.quota_period,
    values.swap_behaviour,
    values.images,
    values.logs,
    values.shutdown,
    values.node,
    reservations.amounts,
    reservations.eviction,
    managers.cpu_manager,
    managers.topology_manager,
    cgroups.enforcement,
    cgroups.names,
)
_HOST_RULES: tuple[_Rule, ...] = (
    reservations.cpu_list,
    reservations.capacity,
    managers.memory_manager,
    cgroups.tree,
    cgroups.swap,
    cgroups.sysctls,
)


@dataclass(frozen=True)
class Prediction:
    fatal: list[Objection]
    doubts: list[Objection]  # Fatal on some releases, where the kubelet's is unknown.


def setting_refusals(start: Start, unedited: Kubelet) -> Prediction:
    """All but the checkpoints, which a restart of ours clears. `unedited` is the kubelet as it was found."""
    found = [*_not_disproved(start, unedited), *_apply(_HOST_RULES, start)]
    found = [each for each in dict.fromkeys(found) if each.releases]
    if start.minor is not None:
        minor = min(max(start.minor, OLDEST), NEWEST)
        return Prediction([each for each in found if minor in each.releases], [])
    if all(any(minor in each.releases for each in found) for minor in RELEASES):
        always = [each for each in found if each.releases == RELEASES]
        return Prediction(always or found, [])
    return Prediction([], [each for each in found if not _is_in_force(each, start)])


def start_refusals(start: Start) -> Prediction:
    prediction = setting_refusals(start, start.kubelet)
    try:
        invalid = invalid_checkpoints(start.settings, start.kubelet, start.topology, start.memory)
    except Refusal:  # A setting is unreadable, and the prediction says so.
        return prediction
    fix = "Converge, which clears it; or stop the kubelet, delete the file and start the kubelet."
    found = [Objection(each.path, f"The checkpoint {each.path} is invalid: {each.reason}.", fix) for each in invalid]
    return replace(prediction, fatal=prediction.fatal + found)


def _apply(rules: Iterable[_Rule], start: Start) -> Iterator[Objection]:
    for rule in rules:
        try:
            yield from rule(start)
        except Refusal as unreadable:
            yield Objection("", str(unreadable), "")


def _not_disproved(start: Start, unedited: Kubelet) -> list[Objection]:
    """A kubelet that runs well on the same settings outranks our rules: it may be patched, or newer than they are."""
    found = list(_apply(_SETTINGS_RULES, start))
    if not unedited.proven:
        return found
    as_found = replace(unedited, version=start.kubelet.version)
    disproved = set(_apply(_SETTINGS_RULES, replace(start, settings=unedited.settings, kubelet=as_found)))
    return [each for each in found if each not in disproved]


def _is_in_force(objection: Objection, start: Start) -> bool:
    """A running kubelet vouches for its command line and its defaults. A file may have been edited since it started."""
    kubelet, name = start.kubelet, objection.field
    if kubelet.running is None or kubelet.restart_pending:
        return False
    origins = start.settings.origins.get(name)
    unchanged = kubelet.running.values.get(name) == start.settings.values.get(name)
    return unchanged and (not origins or bool(origins[-1].flag))

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Works out a kubelet change in full, and what it costs, before anything is written."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator

from ...._core.changes import SETTING, Change
from ...._core.errors import Refusal
from ...._core.steps import KUBELET_RESTART, OVERRIDE_OWNER
from ...._host.distributions.registry import BY_NAME
from ...._host.host import Host
from ...._host.kubelet.allocatable import NO_EVICTION, evicts_for_memory
from ...._host.kubelet.checkpoints import deleted_checkpoints, invalid_checkpoints
from ...._host.kubelet.fields import FIELDS, MANAGED, check_shapes, same
from ...._host.kubelet.locate import JOURNAL, reread
from ...._host.kubelet.merge import differences
from ...._host.kubelet.paths import PATHS_VERSION, SAVED_PATHS
from ...._host.kubelet.state import FIXED, Kubelet, Settings
from ...._host.kubelet.version import with_version
from ...._host.memory_use import read_memory_use
from ...._system.machine import Machine, decode
from ..changing import journal
from ..refusals.predict import Prediction, setting_refusals
from ..refusals.start import Start
from . import disruption
from .edit import Edit, Preview, Texts, edited, place, shown_changes
from .plan import CHECKPOINT, RECOVERY, SERVICE, KubeletPlan
from .request import Request, wanted_fields


class Baseline:
    """The files that a change starts from. What an interrupted change wrote does not count."""

    def __init__(self, machine: Machine, kubelet: Kubelet) -> None:
        self.interrupted = journal.load(machine)
        self.machine = Preview(machine, self.interrupted.old_files(machine)) if self.interrupted else machine
        self.kubelet = reread(self.machine, kubelet) if self.interrupted else kubelet
        for source in self.kubelet.sources:
            check_shapes(source.fields, source.path)  # Editing relies on them.


def plan_request(machine: Machine, host: Host, kubelet: Kubelet, request: Request, counted: int | None) -> KubeletPlan:
    base = Baseline(machine, kubelet)
    wanted = wanted_fields(request, base.kubelet.configured, host.topology, host.memory)
    edits = place(base.kubelet.sources, base.kubelet.configured, wanted)
    _check_lasts(kubelet, edits)
    texts = edited(base.machine, edits)
    given = {name: path for name, path in vars(kubelet.paths).items() if path}
    if texts and given:
        texts[SAVED_PATHS] = json.dumps({"version": PATHS_VERSION, **given}) + "\n"
    return plan_files(machine, host, base, texts, wanted, counted)


def plan_files(
    machine: Machine,
    host: Host,
    base: Baseline,
    texts: Texts,
    wanted: dict[str, object] | None = None,
    counted: int | None = None,
) -> KubeletPlan:
    """`wanted` is what the files must then merge to, and `counted` a stale figure for huge pages."""
    kubelet = base.kubelet
    after = reread(Preview(base.machine, texts), kubelet)
    settings = after.configured
    _check_wins(after, wanted or {})
    warnings = _validate(machine, host, kubelet, after)
    if not evicts_for_memory(settings):
        warnings.append(NO_EVICTION)
    invalid = invalid_checkpoints(settings, kubelet, host.topology, host.memory)
    written = shown_changes(base.machine, texts, kubelet.sources, after.sources)
    staged = not (base.interrupted and base.interrupted.restarts) and _is_idle(machine, kubelet)
    stale = [] if counted is None else ["it has not counted the huge pages"]
    differs = kubelet.unconfirmed or differences(kubelet.settings, settings)
    restarts = not staged and bool(invalid or stale or base.interrupted or differs)
    affected = disruption.Disruption()
    if restarts or staged:
        affected = disruption.predict(
            host,
            kubelet,
            settings,
            [*invalid, *deleted_checkpoints(kubelet)],
            counted,
            use=read_memory_use(machine, host),
        )
    needs = {
        KUBELET_RESTART: restarts,
        **dict.fromkeys(affected.needs, True),
        OVERRIDE_OWNER: kubelet.owner and (written or base.interrupted),
    }
    changes = [*written, *_setting_changes(kubelet.configured, settings)]
    changes += [Change(CHECKPOINT, each.path, f"invalid: {each.reason}", "cleared") for each in invalid]
    changes += recovery_changes(base)
    if restarts:
        changes.append(
            Change(SERVICE, kubelet.unit, "; ".join([*kubelet.restart_pending, *stale]) or None, "restarted")
        )
    return KubeletPlan(
        kubelet,
        settings,
        staged,
        tuple(changes),
        needs=tuple(consent for consent, needed in needs.items() if needed),
        affected_pods=(*affected.harmed, *affected.pinned),
        warnings=(*warnings, *_caveats(kubelet, [change.target for change in written])) if wanted else (),
    )


def recovery_changes(base: Baseline) -> list[Change]:
    return [Change(RECOVERY, JOURNAL, "left by an interrupted run", "recovered")] if base.interrupted else []


def _check_lasts(kubelet: Kubelet, edits: Iterable[Edit]) -> None:
    distribution = BY_NAME[kubelet.distribution]
    if reason := distribution.why_read_only(kubelet):
        raise Refusal(reason)
    for source, name, _ in edits:
        if distribution.automatic and source.generated and source.kind != FIXED:
            raise Refusal(
                f"Nothing was changed: {name} would have to be edited in {source.path}, "
                f"which {distribution.generator}. "
                "Change it at its source, then run again."
            )


def _check_wins(kubelet: Kubelet, wanted: dict[str, object]) -> None:
    settings, distribution = kubelet.configured, BY_NAME[kubelet.distribution]
    for name, value in wanted.items():
        if same(name, settings.values.get(name), value):
            continue
        if name in settings.origins:
            path = settings.origins[name][-1].path
            why = distribution.generator if distribution.rewrites(path) else "cannot be edited to give this value"
            raise Refusal(
                f"Nothing was changed: {settings.where(name)} would still win, and that {why}. "
                "Change it at its source, then run again."
            )
        raise Refusal(
            f"Nothing was changed: there is no place for {name}, as the kubelet has no --config, no --config-dir and "
            "no environment file. Start it with one of these."
        )


def _validate(machine: Machine, host: Host, unedited: Kubelet, kubelet: Kubelet) -> list[str]:
    """Returns what could not be checked."""

    def predict(candidate: Kubelet) -> Prediction:
        return setting_refusals(
            Start(kubelet.configured, candidate, host.topology, host.memory, host.cgroups), unedited
        )

    prediction = predict(kubelet)
    if prediction.doubts:  # Running the program for its version is slow.
        prediction = predict(with_version(machine, kubelet))
    if prediction.fatal:
        reasons = " ".join(map(str, prediction.fatal))
        raise Refusal(f"Nothing was changed: the kubelet would not start. {reasons}")
    return [f"The kubelet's version is unknown, and some would not start: {each}" for each in prediction.doubts]


def _is_idle(machine: Machine, kubelet: Kubelet) -> bool:
    """Not set up yet, or stopped on purpose. One that has crashed is to be brought back."""
    if not kubelet.initialised or kubelet.pid:
        return not kubelet.initialised
    state = decode(machine.run(["systemctl", "is-active", "--", kubelet.unit], check=False)).strip()
    return state == "inactive" or (machine.live and not state)


def _setting_changes(before: Settings, after: Settings) -> Iterator[Change]:
    def as_json(settings: Settings, name: str) -> str | None:
        value = settings.values.get(name, FIELDS[name].default)
        return None if value in (None, "") else json.dumps(value, sort_keys=True, default=str)

    for name in differences(before, after):
        if name in MANAGED:
            yield Change(SETTING, name, as_json(before, name), as_json(after, name))


def _caveats(kubelet: Kubelet, paths: Collection[str]) -> Iterator[str]:
    distribution = BY_NAME[kubelet.distribution]
    yield from (f"{line}. Its flags are not in force." for line in kubelet.ignored_lines)
    if paths and distribution.caveat:
        yield distribution.caveat
        return
    for path in paths:
        if distribution.regenerates(path):
            yield f"{path} had to be edited, and {distribution.generator}. Make the same edit at its source."
        elif path.endswith(".service"):
            yield f"{path} was edited. If an installer rewrites it, give that the same flags."

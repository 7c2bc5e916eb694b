# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the kubelet's files and flags."""

from __future__ import annotations

import re

from ...._core.findings import ERROR, INFO, WARNING, Problem, Unchecked, check
from ...._core.wording import counted
from ...._host.audit_context import AuditContext
from ...._host.distributions.registry import distribution_of
from ...._host.distributions.shell import word
from ...._host.evidence import origin_text, setting_lines
from ...._host.host import KUBELET_CONFIG, KUBELET_STATE
from ...._host.kubelet.fields import FIELDS, MANAGED, same
from ...._host.kubelet.merge import differences
from ...._host.kubelet.state import Kubelet, Origin, Settings
from ... import remedies
from ..planning.request import CARRIED
from ..refusals.predict import start_refusals
from ..refusals.start import Start

# What `converge` writes where it wins, leaving any weaker value in place.
_WRITTEN = {*MANAGED} - {"topologyManagerPolicy", "memoryManagerPolicy"}
# Installers repeat these in their flags, and the runtime has the last word on both.
_NOT_OURS = ("cgroupDriver", "containerRuntimeEndpoint")
_UNRELATED = ("failSwapOn", "protectKernelDefaults")  # They decide only whether the kubelet starts.
_NOT_LETTERS = re.compile("[^a-z]")
_SPELLINGS = {
    _NOT_LETTERS.sub("", spelling.lower()): name for name, field in FIELDS.items() for spelling in (name, field.flag)
}
_NEAR = 0.88
_FIELD = "cpuCFSQuota"


@check("cfs-quota-setting-missing", ERROR, "kubelet")
def cfs_quota_setting_missing(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """Quota is declared `disabled`, but the kubelet does not run with `cpuCFSQuota: false`, so each new pod with a CPU
    limit gets one."""
    if context.declaration.cfs_quota != "disabled" or not kubelet.settings.cfs_quota:
        return None
    context.require_settings(_FIELD)
    evidence = setting_lines(kubelet.settings, _FIELD)
    evidence += [f"{path} has {key}, which is ignored" for path, key, field in misspellings(kubelet) if field == _FIELD]
    fix = remedies.quota_fix(context)
    return Problem(f"CFS quota is declared disabled, but the kubelet runs with {_FIELD} true.", evidence, fix)


@check("cfs-quota-turned-off", ERROR, "kubelet")
def cfs_quota_turned_off(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """Quota is declared `enabled` or `exclusive_exempt`, but the kubelet runs with `cpuCFSQuota: false`, so no new
    pod's CPU limit is enforced."""
    mode = context.declaration.cfs_quota
    if mode == "disabled":
        return None
    context.require_settings(_FIELD)
    if kubelet.settings.cfs_quota:
        return None
    message = f"CFS quota is declared {mode}, but the kubelet runs with {_FIELD} false."
    return Problem(message, setting_lines(kubelet.settings, _FIELD), remedies.quota_fix(context))


@check("kubelet-will-not-start", ERROR, "kubelet")
def kubelet_will_not_start(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet would refuse its files, flags or checkpoints at its next start, though it may be running now."""
    context.require_whole(KUBELET_CONFIG)
    host = context.host
    prediction = start_refusals(Start(kubelet.configured, kubelet, host.topology, host.memory, host.cgroups))
    if not (objections := prediction.fatal):
        if prediction.doubts:
            doubted = ", ".join(dict.fromkeys(each.field for each in prediction.doubts))
            raise Unchecked(f"the kubelet's version is unknown, and some versions reject this {doubted}")
        context.require("memory")
        context.require_whole(KUBELET_STATE)
        return None
    return Problem(
        f"The kubelet will refuse to start, for {counted(len(objections), 'reason')}.",
        list(map(str, objections)),
        "# Mend each as its evidence says. Reservations, policies and checkpoints are mended by:\n"
        + remedies.kubelet_fix(context),
    )


@check("kubelet-not-running", WARNING, "kubelet", by_hand=True)
def kubelet_not_running(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet is set up but not running, so the other findings judge its files, not a process."""
    if kubelet.pid is not None or not kubelet.initialised:
        return None
    context.require("processes")
    return Problem(
        "The kubelet is set up, but is not running.",
        [f"No process of {kubelet.unit} is a kubelet"],
        f"# On the host, see why it stopped:\njournalctl --no-pager --lines=50 --unit={word(kubelet.unit)}",
    )


@check("setting-overridden", WARNING, "kubelet", by_hand=True)
def setting_overridden(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """A flag or a drop-in beats another value of a CPU or memory setting, so editing that one does nothing. It is info
    where the winner is one that `converge` writes, on a host that it has converged, unless it hides a reservation of
    storage or PIDs."""
    settings = kubelet.configured
    judged = [field for field in FIELDS if field not in (*_NOT_OURS, *_UNRELATED)]
    losers = [(field, origin) for field in judged for origin in _losers(settings, field)]
    if not losers:
        context.require_whole(KUBELET_CONFIG)
        context.require_whole(KUBELET_STATE)
        return None
    fields = dict.fromkeys(field for field, _ in losers)
    return Problem(
        f"The kubelet ignores a value of {', '.join(fields)}, because a stronger one is set.",
        [
            f"{origin_text(field, settings.origins[field][-1])}, which wins; {origin_text(field, origin)}"
            for field, origin in losers
        ],
        _edit(context, "Remove the value that you do not want", [origin.path for _, origin in losers]),
        INFO if context.host.applied and set(fields) <= _WRITTEN and not _hides_a_reservation(settings) else None,
    )


@check("setting-misspelt", WARNING, "kubelet", by_hand=True)
def setting_misspelt(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """A kubelet file has a key that is nearly a CPU or memory setting. Keys are case-sensitive, and the kubelet skips
    those that it does not know."""
    found = misspellings(kubelet)
    if not found:
        context.require_whole(KUBELET_CONFIG)
        return None
    return Problem(
        f"The kubelet ignores a misspelling of {', '.join(dict.fromkeys(field for _, _, field in found))}.",
        [f"{path} has the key {key}; the kubelet knows only {field}" for path, key, field in found],
        _edit(context, "Correct or remove the key", [path for path, _, _ in found]),
    )


@check("restart-pending", WARNING, "kubelet")
def restart_pending(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet's files differ from what it runs with, or were written after it started and cannot be shown to be
    in force. Its next restart may change the node."""
    if not kubelet.restart_pending:
        context.require_whole(KUBELET_STATE)
        if kubelet.pid is None:
            context.require("processes")
        return None
    verb = "may" if kubelet.unconfirmed and not differences(kubelet.settings, kubelet.configured) else "does"
    restart = f"systemctl restart {word(kubelet.unit)}"
    return Problem(
        f"The kubelet (PID {kubelet.pid}) {verb} not run with what its files now say.",
        kubelet.restart_pending,
        "# On the host, once no finding says that the kubelet will not start or that pods will not fit:\n"
        + (distribution_of(context.host).restart_fix() or restart),
    )


def misspellings(kubelet: Kubelet) -> list[tuple[str, str, str]]:
    """Each near miss: its file, the key, and the field that was meant."""
    if not kubelet.unknown_keys:
        return []
    import difflib

    return [
        (path, key, _SPELLINGS[match])
        for path, key in kubelet.unknown_keys
        for match in difflib.get_close_matches(_NOT_LETTERS.sub("", key[:64].lower()), _SPELLINGS, 1, _NEAR)
    ]


def _losers(settings: Settings, field: str) -> list[Origin]:
    final = settings.values.get(field)
    # A map that a drop-in only adds to has lost nothing.
    return [
        origin
        for origin in settings.origins.get(field, ())[:-1]
        if origin.value not in (None, "")
        and not same(
            field, {**(final or {}), **origin.value} if isinstance(origin.value, dict) else origin.value, final
        )
    ]


def _hides_a_reservation(settings: Settings) -> bool:
    """Of storage or PIDs, which no declaration replaces."""
    name, final = "systemReserved", settings.mapping("systemReserved")
    return any(
        not same(name, {key: origin.value[key]}, {key: final.get(key, 0)})
        for origin in _losers(settings, name)
        for key in CARRIED
        if key in origin.value
    )


def _edit(context: AuditContext, what: str, paths: list[str]) -> str:
    if native := distribution_of(context.host).edit_fix(context):
        return native
    files = [word(path) for path in dict.fromkeys(paths) if not path.startswith("/proc/")]
    return f"# {what}, on the host:\n${{EDITOR:-vi}} {' '.join(files[:5])}"

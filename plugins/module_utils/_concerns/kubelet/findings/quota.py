# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the kubelet's setting for CFS quota, which decides for new pods."""

from __future__ import annotations

from ...._core.findings import ERROR, Problem, check
from ...._host.audit_context import AuditContext
from ...._host.evidence import setting_lines
from ...._host.kubelet.state import Kubelet
from ... import remedies
from .settings import misspellings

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

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about CPUs' power settings."""

from __future__ import annotations

from typing import cast

from ..._core.findings import WARNING, Problem, Unchecked, check
from ..._core.wording import some
from ..._host.audit_context import AuditContext
from .. import remedies
from ..concern import not_in_copy
from .cpus import Cpus
from .deciding import decide
from .request import CONCERN, GOVERNOR, LATENCY, MAX, MIN, PREFERENCE, by_function

# The keys of TuneD's plugin `cpu` that override each of our settings.
_TUNED_KEYS = {
    GOVERNOR: ("governor",),
    MIN: ("max_perf_pct",),
    MAX: ("min_perf_pct",),
    PREFERENCE: ("governor", "energy_performance_preference"),
    LATENCY: ("force_latency", "pm_qos_resume_latency_us"),
}


@check("power-differs", WARNING)
def power_differs(context: AuditContext) -> Problem | None:
    """A CPU's governor, frequency range, energy preference or resume latency is not as in `coresplit_power`."""
    groups = by_function(context.declaration.settings, context.layout, "coresplit_")
    changes = decide(_cpus(context), groups, {}) if groups else []
    evidence = [f"{change.target} is {change.before}, not {change.after}" for change in changes]
    message = "CPUs do not have their declared power settings."
    return Problem(message, evidence, remedies.converge(context, CONCERN)) if evidence else None


@check("power-rival", WARNING, by_hand=True)
def power_rival(context: AuditContext) -> Problem | None:
    """With `coresplit_power`, another program sets CPUs' power too: a running TuneD whose profile overrides a declared
    setting, or an enabled cpupower, TLP, auto-cpufreq, power-profiles-daemon or Ubuntu's ondemand."""
    groups = by_function(context.declaration.settings, context.layout, "coresplit_")
    if not groups:
        return None
    declared = {key for group in groups for key in group.settings}
    tuned = context.tuned_settings({name for key in declared for name in _TUNED_KEYS[key]})
    units = _cpus(context).rival_units
    if not (tuned or units):
        return None
    fixes = [remedies.EDIT_TUNED_PROFILE] if tuned else []
    fixes += ["# On the host:", f"systemctl disable --now {' '.join(units)}"] if units else []
    return Problem(
        f"CPUs' power is also set by {some([*(['TuneD'] if tuned else []), *units])}, which can undo coresplit_power.",
        [*map(str, tuned), *(f"{unit} is enabled" for unit in units)],
        "\n".join(fixes),
    )


def _cpus(context: AuditContext) -> Cpus:
    cpus = cast("Cpus", context.require(CONCERN))
    if not cpus.is_known:
        raise Unchecked(not_in_copy("the CPUs' power settings"))
    return cpus

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One read of a whole host: the parts that concerns share, then what each adds."""

from __future__ import annotations

from dataclasses import replace

from .._concerns.registry import CONCERNS
from .._core.errors import SplitError
from .._host import observe as shared
from .._host.host import Host
from .._system.machine import Machine


def observe(machine: Machine, *, api: bool = True, version: bool = False) -> Host:
    host = shared.observe(machine, api=api, version=version)
    facts, gaps, faults = {}, dict(host.gaps), dict(host.faults)
    for concern in CONCERNS:
        try:
            facts[concern.name] = concern.observe(machine)
        except SplitError as error:
            gaps[concern.name], faults[concern.name] = str(error), error
    return replace(host, facts=facts, gaps=gaps, faults=faults)

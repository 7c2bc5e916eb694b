# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What one host's survey means for the roles: which tasks run, with what, and on whose consent."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..module_utils._core.errors import Refusal
from ..module_utils._core.steps import (
    CONSENTS,
    KUBELET_RESTART,
    OVERRIDE_OWNER,
    POD_DISRUPTION,
    AffectedPod,
    require_consent,
)

DISRUPTIONS = (KUBELET_RESTART, POD_DISRUPTION)


@dataclass(frozen=True)
class Plan:
    survey: Mapping[str, Any]  # The result of cpu_split_info, or of cpu_split_state about to undo.
    allow: Collection[str] = ()
    live: bool = True  # A capture with no kubelet may only be incomplete.

    @property
    def steps(self) -> list[Mapping[str, Any]]:
        return list(self.survey["steps"])

    @property
    def stages(self) -> dict[str, dict[str, object]]:
        """Each step's options. Unset ones are left out, since ansible-core 2.17 would template them as text."""
        return {
            step["stage"]: {name: value for name, value in step["args"].items() if value is not None}
            for step in self.steps
        }

    @property
    def needs(self) -> list[str]:
        return [consent for consent in CONSENTS if any(consent in step["needs"] for step in self.steps)]

    @property
    def missing(self) -> list[str]:
        return [consent for consent in self.needs if consent not in self.allow]

    @property
    def disruptive(self) -> bool:
        return any(consent in DISRUPTIONS for consent in self.needs)

    @property
    def module_consents(self) -> list[str]:
        """A host that goes outside the waves may disrupt nothing, even if it has changed since its plan."""
        usable = (*DISRUPTIONS, OVERRIDE_OWNER) if self.disruptive else (OVERRIDE_OWNER,)
        return [consent for consent in usable if consent in self.allow]

    @property
    def duplex(self) -> bool:
        return bool(self._host("starlingx").get("duplex"))

    @property
    def active(self) -> bool | None:
        """Whether this is the active controller, where that can be told."""
        return self._host("starlingx").get("active")

    @property
    def unhealthy(self) -> bool:
        """A kubelet that is yet to be installed or initialised is not ill: a first install must not wait for it."""
        kubelet = self._host("kubelet")
        return bool(kubelet and kubelet["initialised"] and not kubelet["healthy"])

    @property
    def staged(self) -> bool:
        """Whether the kubelet's settings are ours to set, and wait for it to start."""
        managed = self.survey.get("declaration", {}).get("manage", {}).get("value") or ()
        kubelet = self._host("kubelet")
        return self.live and "kubelet" in managed and not (kubelet and kubelet["initialised"] and kubelet["running"])

    def require_consent(self) -> None:
        pods = [pod for step in self.steps if POD_DISRUPTION in step["needs"] for pod in affected_pods(step)]
        require_consent(self.needs, self.allow, "coresplit_allow", pods)

    def require_site(self, site: str | None) -> None:
        if self.disruptive and self.duplex and site is None:
            raise Refusal(
                "Nothing was changed: this is one host of a StarlingX duplex pair, and with coresplit_site unset its "
                "peer cannot be checked. Give both hosts the same coresplit_site in the inventory."
            )

    def _host(self, part: str) -> Mapping[str, Any]:
        return self.survey["host"][part] or {}


def affected_pods(step: Mapping[str, Any]) -> list[AffectedPod]:
    return [AffectedPod(**pod) for pod in step["affected_pods"]]

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What one read of a host means for the roles: its steps, the consents that they need, and what they leave wrong."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..module_utils._concerns.registry import AREAS, CONCERNS, CONSENTS, STAGED_AREA
from ..module_utils._core.declaration import DEFAULT_AREAS
from ..module_utils._core.errors import Refusal
from ..module_utils._core.findings import ERROR, REBOOT_PENDING
from ..module_utils._core.steps import (
    KUBELET_RESTART,
    LINK_RESET,
    OVERRIDE_OWNER,
    POD_CONSENTS,
    POD_DISRUPTION,
    POD_MOVE,
    REBOOT,
    AffectedPod,
    missing_consents,
    require_consent,
)
from . import _waves

DISRUPTIONS = (KUBELET_RESTART, POD_MOVE, POD_DISRUPTION, LINK_RESET, REBOOT)
MODULE_CONSENTS = (*DISRUPTIONS, OVERRIDE_OWNER)
PACKAGE_MODULE = "ansible.builtin.package"


@dataclass(frozen=True)
class Plan:
    info: Mapping[str, Any]  # The result of cpu_split_info, or of cpu_split_state about to undo.
    allow: Collection[str] = ()
    live: bool = True  # A capture with no kubelet may only be incomplete.
    areas: Collection[str] = AREAS  # Those that this run may change.
    ignored: Collection[str] = ()  # The ids in coresplit_ignore_findings.

    @property
    def steps(self) -> list[Mapping[str, Any]]:
        return list(self.info["steps"])

    @property
    def listed_steps(self) -> list[Mapping[str, Any]]:
        """Without those that have no work yet, and only look again after another step."""
        parts = ("diff", "needs", "affected_pods", "warnings")
        return [step for step in self.steps if any(map(step.get, parts))] or self.steps

    @property
    def is_narrow(self) -> bool:
        return set(self.areas) != set(AREAS)

    @property
    def pod_count(self) -> int:
        return len({(pod["namespace"], pod["name"]) for step in self.steps for pod in step["affected_pods"]})

    @property
    def packages(self) -> list[str]:
        """What must be installed before the host can be planned."""
        return [name for step in self.steps if step["module"] == PACKAGE_MODULE for name in step["args"]["names"]]

    @property
    def needs(self) -> list[str]:
        return [consent for consent in CONSENTS if any(consent in step["needs"] for step in self.steps)]

    @property
    def missing(self) -> list[str]:
        return missing_consents(self.needs, self.allow)

    @property
    def disruptive(self) -> bool:
        return any(consent in DISRUPTIONS for consent in self.needs)

    @property
    def module_consents(self) -> list[str]:
        """A host that goes outside the waves may disrupt nothing, even if it has changed since its plan."""
        usable = MODULE_CONSENTS if self.disruptive else (OVERRIDE_OWNER,)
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
        kubelet = self._host("kubelet")
        ours = self.live and STAGED_AREA in (self.declared("manage") or ()) and STAGED_AREA in self.areas
        return ours and not (kubelet and kubelet["initialised"] and kubelet["running"])

    @property
    def errors(self) -> list[str]:
        """For a host with no step left: each error finding, and what would mend it."""
        ignored = {word.lower().replace("_", "-") for word in self.ignored}
        found = (each["id"] for each in self.info.get("findings", ()) if each["severity"] == ERROR)
        return [] if self.steps else [f"{name}. {self._remedy(name)}" for name in found if name not in ignored]

    def declared(self, name: str) -> Any:
        return self.info.get("declaration", {}).get(name, {}).get("value")

    def require_consent(self) -> None:
        pods = [pod for step in self.steps if POD_CONSENTS & set(step["needs"]) for pod in affected_pods(step)]
        overload = [line for step in self.steps for line in step.get("overload", ())]
        require_consent(self.needs, self.allow, "coresplit_allow", pods, overload=overload)

    def require_site(self, site: str | None) -> None:
        if self.disruptive and self.duplex and site is None:
            raise Refusal(
                "Nothing was changed: this is one host of a StarlingX duplex pair, and with coresplit_site unset its "
                "peer cannot be checked. Give both hosts the same coresplit_site in the inventory."
            )

    def _remedy(self, finding: str) -> str:
        checks = ((concern.area, check) for concern in CONCERNS for check in concern.checks)
        area = next((area for area, check in checks if check.id == finding and not check.by_hand), None)
        if area in DEFAULT_AREAS and area not in (self.declared("manage") or ()):
            return f"The area {area} would mend it, but coresplit_manage leaves that out."
        if area and area not in self.areas:
            return f"The area {area} would mend it, but this run left that out."
        return "No step mends it: follow the finding's fix."

    def _host(self, part: str) -> Mapping[str, Any]:
        return self.info["host"][part] or {}


def settled_state(info: Mapping[str, Any], errors: Collection[str], otherwise: str) -> str:
    """What to call a host that has no step left."""
    if any(finding["id"] == REBOOT_PENDING for finding in info.get("findings", ())):
        return _waves.REBOOT_PENDING
    return _waves.ERRORS_REMAIN if errors else otherwise


def affected_pods(step: Mapping[str, Any]) -> list[AffectedPod]:
    return [AffectedPod(**pod) for pod in step["affected_pods"]]


def step_title(step: Mapping[str, Any]) -> str:
    """The first sentence of its summary. Further ones have figures of the moment."""
    return str(step["summary"]).partition(". ")[0].rstrip(".")

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A plan's steps, and the consent that they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from . import inputs
from .changes import Change
from .errors import Refusal

KUBELET_RESTART = "kubelet_restart"
POD_MOVE = "pod_move"
POD_DISRUPTION = "pod_disruption"
LINK_RESET = "link_reset"
REBOOT = "reboot"
OVERRIDE_OWNER = "override_owner"
DEGRADED_PEER = "degraded_peer"
INSTALL_PACKAGES = "install_packages"
PLATFORM_OVERLOAD = "platform_overload"
TRACING = "tracing"

# Those that any step may need. The registry adds the concerns' own.
CONSENTS = {
    KUBELET_RESTART: "the kubelet's settings change, so it must restart",
    POD_MOVE: "running pods get other CPUs",
    POD_DISRUPTION: "running pods may be failed",
    LINK_RESET: "a NIC's link goes down while its queues change",
    REBOOT: "new boot arguments are tried in a reboot",
    OVERRIDE_OWNER: "another tool owns a file to be edited, and will regenerate it",
    DEGRADED_PEER: "the other host of the pair is unreachable or unhealthy",
    INSTALL_PACKAGES: "PyYAML is missing on the host",
    PLATFORM_OVERLOAD: "what would run on the platform needs more CPU or memory than the platform would have",
    TRACING: "turning the kernel's tracing on and off interrupts every CPU",
}
DEFAULT_CONSENTS = (KUBELET_RESTART,)
POD_CONSENTS = frozenset((POD_MOVE, POD_DISRUPTION))

OWN_MODULE = "cpu_split_state"  # It also runs the steps of a concern that has no module.

PLANNING = "plan"  # The run id of the one read that a run's consents are judged by.

MOVED = "moved"
WILL_NOT_FIT = "will not fit"
WILL_FAIL = "will fail"  # For another cause than its requests.
MAY_FAIL = "may fail"
FAILING = (WILL_NOT_FIT, WILL_FAIL, MAY_FAIL)
NEEDS_RECREATING = "needs recreating"


@dataclass(frozen=True)
class AffectedPod:
    namespace: str
    name: str
    reason: str  # MOVED, NEEDS_RECREATING, or one of FAILING.
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} ({self.reason}{': ' if self.detail else ''}{self.detail})"


@dataclass(frozen=True)
class Step:
    stage: str  # Unique within a plan.
    module: str
    summary: str
    args: Mapping[str, object] = field(default_factory=dict)  # Selectors, never PIDs: they would be stale.
    needs: tuple[str, ...] = ()
    affected_pods: tuple[AffectedPod, ...] = ()
    changes: tuple[Change, ...] = ()
    warnings: tuple[str, ...] = ()  # Harm that it may do, and that needs no consent.
    needed_by: str = ""  # With no change of its own, it is kept only in a plan that runs this module.
    is_presumed: bool = False  # A copy of the host does not show whether it has work, so it is no finding.
    concern: str = ""  # The engine fills in these two.
    area: str = ""
    overload: tuple[str, ...] = ()  # What would not fit on the platform. These figures differ from run to run.


def worst_of(pods: Iterable[AffectedPod]) -> list[AffectedPod]:
    """Each pod once, for the worst that may happen to it."""
    worst: dict[tuple[str, str], AffectedPod] = {}
    for pod in sorted(pods, key=lambda pod: (*FAILING, pod.reason).index(pod.reason)):
        worst.setdefault((pod.namespace, pod.name), pod)
    return list(worst.values())


def read_consents(value: object) -> tuple[str, ...]:
    """A module's `allow` option."""
    return DEFAULT_CONSENTS if value is None else inputs.choices(value, "allow", list(CONSENTS))


def missing_consents(needs: Collection[str], allowed: Collection[str]) -> list[str]:
    """Whoever lets pods be failed also lets them be moved or lose a link, so those are not asked for beside it."""
    covered = {*allowed, *([POD_MOVE, LINK_RESET] if POD_DISRUPTION in (*allowed, *needs) else [])}
    return [each for each in dict.fromkeys((*CONSENTS, *needs)) if each in needs and each not in covered]


def require_consent(
    needs: Collection[str],
    allowed: Collection[str],
    name: str,
    pods: Sequence[object] = (),
    overload: Sequence[str] = (),
) -> None:
    """Refuse unless every need is allowed. `name` is the option or variable that gives consent."""
    missing = missing_consents(needs, allowed)
    if not missing:
        return
    causes = "; ".join(f"{consent}, because {CONSENTS[consent]}" for consent in missing)
    listed = f" Affected pods: {', '.join(map(str, pods))}." if pods and POD_CONSENTS.intersection(missing) else ""
    listed += "".join(f" {line}" for line in overload if PLATFORM_OVERLOAD in missing)
    wanted = ", ".join(consent for consent in CONSENTS if consent in allowed or consent in missing)
    raise Refusal(f"Nothing was changed: this needs {causes}.{listed} To go ahead, set {name}: [{wanted}].")

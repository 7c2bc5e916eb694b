# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What it takes to bring a kubelet to new settings."""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.changes import Change
from ...._core.steps import KUBELET_RESTART, AffectedPod
from ...._host.kubelet.state import Kubelet, Settings

# Kinds of change that are reported, but leave nothing to undo.
CHECKPOINT = "checkpoint"
RECOVERY = "journal"
SERVICE = "service"


@dataclass(frozen=True)
class KubeletPlan:
    kubelet: Kubelet  # As it was found; where there is none, as it will be laid out.
    settings: Settings  # The merged result.
    staged: bool = False  # Nothing is started: the settings wait for the kubelet's next start.
    changes: tuple[Change, ...] = ()
    needs: tuple[str, ...] = ()
    affected_pods: tuple[AffectedPod, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def pending(self) -> bool:
        return bool(self.changes)

    @property
    def restarts(self) -> bool:
        """Not for an edit that leaves the merged settings as the kubelet has them."""
        return KUBELET_RESTART in self.needs

    @property
    def recovers(self) -> bool:
        return bool(self.of_kind(RECOVERY))

    def of_kind(self, *kinds: str) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

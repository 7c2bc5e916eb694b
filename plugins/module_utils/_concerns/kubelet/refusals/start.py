# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet's next start, and one reason for it to fail."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...._core.cgroups import Cgroups
from ...._core.errors import quoted
from ...._core.topology import Memory, Topology
from ...._host.kubelet.fields import FIELDS
from ...._host.kubelet.merge import last_flag
from ...._host.kubelet.state import Kubelet, Settings

# The minor releases whose rules are written here. Any other is judged as the nearest of them.
OLDEST, NEWEST = 21, 36
NOT_YET = NEWEST + 1
RELEASES = range(OLDEST, NOT_YET)

# Any other field's flag is its name with dashes.
_ODD_FLAGS = {
    "eventRecordQPS": "event-qps",
    "imageGCHighThresholdPercent": "image-gc-high-threshold",
    "imageGCLowThresholdPercent": "image-gc-low-threshold",
    "imageMinimumGCAge": "minimum-image-ttl-duration",
    "kubeAPIBurst": "kube-api-burst",
    "kubeAPIQPS": "kube-api-qps",
    "registryPullQPS": "registry-qps",
    "runOnce": "runonce",
}


def since(minor: int) -> range:
    return range(minor, NOT_YET)


def before(minor: int) -> range:
    return range(OLDEST, minor)


@dataclass(frozen=True)
class Objection:
    field: str  # A KubeletConfiguration field, a flag, or the path of a file.
    message: str
    fix: str
    releases: range = RELEASES  # Those that refuse to start.

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".strip()


class Maturity(NamedTuple):
    """The minor releases in which a manager's option came, left alpha, and left beta."""

    added: int
    beta: int = NOT_YET
    stable: int = NOT_YET


@dataclass(frozen=True)
class Start:
    """What is None is not checked."""

    settings: Settings
    kubelet: Kubelet
    topology: Topology
    memory: Memory | None
    cgroups: Cgroups | None

    @property
    def minor(self) -> int | None:
        return self.kubelet.version[1] if self.kubelet.version else None

    def value(self, field: str) -> object:
        """Of any field, also one whose flag `settings` does not merge."""
        return self._unmerged_flag(field)[1] or self.settings.values.get(field)

    def objection(self, field: str, fault: str, fix: str, releases: range = RELEASES) -> Objection:
        flag, text = self._unmerged_flag(field)
        return Objection(field, f"{f'--{flag}' if text else self.settings.where(field)} {fault}.", fix, releases)

    def _unmerged_flag(self, field: str) -> tuple[str, str | None]:
        flag = _ODD_FLAGS.get(field) or re.sub("([A-Z]+)", r"-\1", field).lower()
        return flag, None if field in FIELDS else last_flag(self.kubelet.sources, flag)

    def needs_release(self, minor: int) -> str:
        return f"needs kubelet 1.{minor} or later" + (f", and this is 1.{self.minor}" if self.minor else "")

    def unavailable_options(self, field: str, known: Mapping[str, Maturity], gates: str) -> Iterator[Objection]:
        """`gates` is how the names of this manager's feature gates begin."""
        for option in self.settings.mapping(field):
            has = f"has {quoted(option)}, which"
            if option not in known:
                if (self.minor or NEWEST) <= NEWEST:
                    yield self.objection(field, f"{has} is not a known option", f"Choose from {', '.join(known)}.")
                continue
            added, beta, stable = known[option]
            fix = "Upgrade it, or leave the option off."
            yield self.objection(field, f"{has} {self.needs_release(added)}", fix, before(added))
            for stage, releases in (("Alpha", range(added, beta)), ("Beta", range(beta, stable))):
                gate = f"{gates}{stage}Options"
                if not self.settings.gate(gate, default=stage == "Beta"):
                    yield self.objection(
                        field, f"{has} is behind a feature gate", f"Turn on {gate} in featureGates.", releases
                    )

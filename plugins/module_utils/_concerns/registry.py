# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every concern, in the order that their steps run and are undone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core import declaration
from .concern import Concern
from .cpusets.concern import Cpusets
from .daemons.concern import Daemons
from .irqs.concern import Irqs
from .kubelet.concern import Kubelet
from .masks.concern import Masks
from .pods.concern import Pods
from .quota.concern import Quota
from .watcher.concern import Watcher

CONCERNS: list[Concern] = [
    Kubelet(),  # First, since its start resets cpusets.
    Cpusets(),  # Before masks: until Linux 6.2, a change to a cpuset erases them.
    Pods(),
    Masks(),  # Before daemons: a runtime's pin to the platform CPUs cannot be seen once it is confined to them.
    Daemons(),
    Quota(),
    Irqs(),
    Watcher(),
]


def named(name: str) -> Concern:
    return {concern.name: concern for concern in CONCERNS}[name]


def option_names() -> tuple[str, ...]:
    return (*declaration.OPTIONS, *_readers())


def read_options(given: Mapping[str, object], prefix: str = "") -> dict[str, Any]:
    """The shared options and the concerns' own."""
    return declaration.read_options(given, prefix, _readers())


def _readers() -> dict[str, declaration.Reader]:
    return {name: read for concern in CONCERNS for name, read in concern.options.items()}

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the distributions that come as a snap share."""

from __future__ import annotations

import re

from ..._formats import flags
from ..._system.machine import Machine
from ..kubelet.state import ARGUMENTS, Source
from .reading import parse_flags

_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


def arguments(machine: Machine, snap: str, path: str) -> Source:
    """A file of flags, which may use the snap's variables."""
    folders = {
        "SNAP": f"/snap/{snap}/current",
        "SNAP_DATA": f"/var/snap/{snap}/current",
        "SNAP_COMMON": f"/var/snap/{snap}/common",
    }
    words = [
        _VARIABLE.sub(lambda match: folders.get(match[1], ""), word) for word in flags.split(machine.read(path) or "")
    ]
    return Source(ARGUMENTS, path, flags=parse_flags(words), home=True)


def version_text(machine: Machine, snap: str) -> str:
    return (machine.read(f"/snap/{snap}/current/meta/snap.yaml") or "").partition("version:")[2]

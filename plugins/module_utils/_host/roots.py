# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn `root` into a machine."""

from __future__ import annotations

import os

from .._model.errors import Refusal, quoted
from .machine import Machine


def open_root(root: str) -> Machine:
    if not os.path.isdir(root):
        raise Refusal(f"root {quoted(root)} is not a folder. Point it at a folder that mirrors a host's /.")
    return Machine(root)

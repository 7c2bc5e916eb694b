# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps what a host's files may hold besides settings out of the text that leaves the host."""

from __future__ import annotations

import re

HIDDEN = "..."

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^\s/]+@")


def without_passwords(text: str) -> str:
    return _USER_AND_PASSWORD.sub(f"{HIDDEN}@", text)

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a finding is, and how the function that looks for one is declared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

ERROR = "error"
WARNING = "warning"
INFO = "info"
SEVERITIES = (ERROR, WARNING, INFO)
REBOOT_PENDING = "reboot-pending"  # A host with this finding is not called converged.


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    message: str
    evidence: tuple[str, ...]
    fix: str


@dataclass(frozen=True)
class Problem:
    """What a check saw."""

    message: str
    evidence: Sequence[str]
    fix: str  # Shell: commands, and comments for the rest.
    severity: str | None = None  # Where it is milder than the check's own.


class Unchecked(Exception):
    """The host does not show enough to tell. The message says why."""


@dataclass(frozen=True)
class Check:
    id: str
    severity: str  # At its worst.
    needs: tuple[str, ...]
    look: Callable[..., Problem | None]
    by_hand: bool = False  # `converge` does not mend it, so it accounts for no pending step.

    @property
    def meaning(self) -> str:
        return " ".join((self.look.__doc__ or "").split())


def check(
    name: str, severity: str, *needs: str, by_hand: bool = False
) -> Callable[[Callable[..., Problem | None]], Check]:
    """The function gets the context, then each part that it needs. Its docstring is the finding's documentation."""
    return lambda look: Check(name, severity, needs, look, by_hand)

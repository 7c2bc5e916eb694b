# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The errors that reach a user. Each message names the value, the cause and the fix."""

from __future__ import annotations

import re

# What Python raises while a structure of the wrong shape is taken apart.
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)

_LONGEST_QUOTE = 80
HIDDEN = "..."
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^\s/]+@")


def without_passwords(text: str) -> str:
    return _USER_AND_PASSWORD.sub(f"{HIDDEN}@", text)


class SplitError(Exception):
    """Anything that an entry point reports as a message instead of a traceback."""

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details


class Refusal(SplitError):
    """The request or the host is not acceptable, and nothing was changed."""


class MissingLibrary(Refusal):
    """The host's Python lacks a library. `reason` completes "This is required ..."."""

    def __init__(self, library: str, reason: str, fix: str) -> None:
        super().__init__(f"The host's Python has no {library}, which is required {reason}. {fix}")
        self.library, self.reason, self.fix = library, reason, fix


class Failure(SplitError):
    """The host did not do what it was asked."""


def quoted(value: object) -> str:
    """Show a value on one short line, however long or odd it is."""
    try:
        text = repr(str(value))[1:-1] if isinstance(value, str) else repr(value)
    except (ValueError, RecursionError):  # Python will not print a huge integer or a bottomless list.
        text = "..."
    text = without_passwords(text)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "..."
    return f'"{text}"' if isinstance(value, str) else text

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Text for people, on a host and on the controller."""

from __future__ import annotations

from collections.abc import Iterable

_NAMED = 3


def plain(text: object) -> str:
    """Text from a host, safe on one line: what a terminal would obey or hide is spelt out, as in `\\x1b`."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def encodable(text: str | None) -> str:
    """Text without the escapes that keep a file's undecodable bytes, which Ansible's JSON rejects."""
    return (text or "").encode("utf-8", "replace").decode()


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - _NAMED} more" if len(distinct) > _NAMED else ""
    return ", ".join(distinct[:_NAMED]) + rest

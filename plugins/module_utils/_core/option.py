# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An option's one declaration. `python tests/generate.py` writes the argument specs and the docs from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import inputs
from .errors import Refusal

Reader = Callable[[object, str], object]  # From a value and its option's name.


@dataclass(frozen=True)
class Option:
    type: str  # Ansible's name for it. `raw` where a value has several shapes.
    read: Reader
    description: str  # Markdown.
    default: Any = None  # Ansible is never told it, since that would hide that the option is unset.
    unset: str = ""  # The default in words, where it is no single value.
    choices: tuple[str, ...] = ()
    elements: str = "str"
    since: str = "1.0.0"

    @property
    def spec(self) -> dict[str, object]:
        """For a module's argument spec."""
        elements = {"elements": self.elements} if self.type == "list" else {}
        return {
            "type": self.type,
            **elements,
            **({"choices": Choices(self.choices, self.read)} if self.choices else {}),
        }


def flag(description: str, **more: Any) -> Option:
    return Option("bool", inputs.boolean, description, **more)


def one_of(choices: tuple[str, ...], description: str, **more: Any) -> Option:
    return Option("str", partial(inputs.choice, choices=choices), description, choices=choices, **more)


def any_of(choices: tuple[str, ...], description: str, **more: Any) -> Option:
    return Option("list", partial(inputs.choices, known=choices), description, choices=choices, **more)


class Choices(list[str]):
    """An argument spec's `choices` that take every spelling that we do. A plain list refuses another letter case."""

    def __init__(self, names: Iterable[str] = (), read: Reader | None = None) -> None:
        super().__init__(names)
        self._read = read or partial(inputs.choices, known=tuple(self))

    def __contains__(self, value: object) -> bool:
        try:
            if value is not None:
                self._read(value, "")
        except Refusal:
            return False
        return True

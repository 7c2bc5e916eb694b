# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The boot loader of a capture. Its files may hold secrets, so a capture has only what a plan asks of them."""

from __future__ import annotations

import json

from ...._core.kernel_arguments import ISOLATION_KEYS, key
from ...._host.command_line import PAGE_KEYS
from ...._system import stored
from ...._system.machine import Machine
from .. import state
from ..pages import SYSCTL_ARGUMENT
from .base import Loader

PATH = "/coresplit/boot-loader.json"
VERSION = 1


class Captured(Loader):
    name, grub = "GRUB", "grub"

    def __init__(self, machine: Machine) -> None:
        """An older capture has no answers. Then the entry is taken to have our arguments alone."""
        super().__init__(machine)
        unknown = {"arguments": list(state.load(machine).arguments)}
        self._answers = stored.load(machine, PATH, VERSION, dict, "Make the capture again.") or unknown
        self.menu = str(self._answers.get("menu", self.menu))

    def obstacle(self) -> str | None:
        return self._text("obstacle")

    def arguments(self) -> list[str] | None:
        words = self._answers.get("arguments")
        return list(map(str, words)) if isinstance(words, list) else None

    def why_no_trial(self) -> str | None:
        return self._text("why_no_trial")

    def _text(self, name: str) -> str | None:
        return str(self._answers[name]) if self._answers.get(name) else None


def text(loader: Loader, obstacle: str | None) -> str:
    ours, words = state.load(loader.machine).arguments, loader.arguments()
    bearing = (*ISOLATION_KEYS, *PAGE_KEYS, SYSCTL_ARGUMENT)
    answers = {
        "version": VERSION,
        "menu": loader.menu,
        "obstacle": obstacle,
        "arguments": words and [word for word in words if word in (*ours, "--") or key(word) in bearing],
        "why_no_trial": None if obstacle else loader.why_no_trial(),
    }
    return json.dumps(answers, indent=1) + "\n"

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which boot loader a host has, and whether its arguments are ours to set."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence

from ...._core.errors import Refusal, SplitError
from ...._core.kernel_arguments import ISOLATION_KEYS, key
from ...._formats import envfile
from ...._host.command_line import PAGE_KEYS
from ...._host.distributions.registry import distribution_of
from ...._host.host import Host
from ...._host.tuning import TUNED_COMMAND_LINE, boot_tool, booted_without_grub
from ...._system import stored
from ...._system.machine import Machine
from .. import state
from ..pages import SYSCTL_ARGUMENT
from .base import Loader
from .grubby import Grubby
from .update_grub import UpdateGrub

_ANSWERS = "/coresplit/boot-loader.json"
_VERSION = 1


class Captured(Loader):
    """The boot loader of a capture. Its files may hold secrets, so a capture has only what a plan asks of them."""

    name, grub = "GRUB", "grub"

    def __init__(self, machine: Machine) -> None:
        """An older capture has no answers. Then the entry is taken to have our arguments alone."""
        super().__init__(machine)
        unknown = {"arguments": list(state.load(machine).arguments)}
        self._answers = stored.load(machine, _ANSWERS, _VERSION, dict, "Make the capture again.") or unknown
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


def _answers(loader: Loader, obstacle: str | None) -> str:
    ours, words = state.load(loader.machine).arguments, loader.arguments()
    bearing = (*ISOLATION_KEYS, *PAGE_KEYS, SYSCTL_ARGUMENT)
    answers = {
        "version": _VERSION,
        "menu": loader.menu,
        "obstacle": obstacle,
        "arguments": words and [word for word in words if word in (*ours, "--") or key(word) in bearing],
        "why_no_trial": None if obstacle else loader.why_no_trial(),
    }
    return json.dumps(answers, indent=1) + "\n"


def find(machine: Machine) -> Loader | None:
    if not machine.live and machine.exists(_ANSWERS):
        return Captured(machine)
    loader = next((each for kind in (UpdateGrub, Grubby) if (each := kind(machine)).is_mine()), None)
    return Captured(machine) if loader and not machine.live and not machine.read(loader.menu) else loader


def require(machine: Machine, ours: Sequence[str]) -> Loader:
    loader = find(machine)
    cause = _obstacle(loader) if loader else "this host has no GRUB menu that update-grub or grubby keeps"
    if loader and not cause:
        return loader
    raise Refusal(
        f"Nothing was changed: {cause}. Give its boot loader these arguments yourself: {' '.join(ours) or 'none'}"
    )


def captured(machine: Machine) -> dict[str, str]:
    try:
        loader = find(machine)
        return {_ANSWERS: _answers(loader, _obstacle(loader))} if loader else {}
    except SplitError:  # Only root can read the menu.
        return {}


def _obstacle(loader: Loader) -> str | None:
    if booted_without_grub(loader.machine):
        return "GRUB is installed, but another boot loader started this kernel"
    return loader.obstacle()


def check_owner(machine: Machine, host: Host, ours: Sequence[str]) -> None:
    distribution, words = distribution_of(host), " ".join(ours)
    if distribution.boot_remedy:
        _refuse(distribution.title, distribution.boot_remedy.format(arguments=words))
    if boot_tool(machine) == "rpm-ostree":
        _refuse("ostree", f"Run `{shlex.join(['rpm-ostree', 'kargs', *(f'--append={word}' for word in ours)])}`.")
    tuned = (
        envfile.parse(machine.read(TUNED_COMMAND_LINE) or "", TUNED_COMMAND_LINE).get("TUNED_BOOT_CMDLINE", "").split()
    )
    if shared := [word for word in tuned if key(word) in (*ISOLATION_KEYS, *map(key, ours))]:
        fix = f"Put `cmdline={words}` under [bootloader] in its profile, or run `tuned-adm off`."
        _refuse(f"TuneD, which sets {' '.join(shared)},", fix)


def _refuse(owner: str, fix: str) -> None:
    raise Refusal(f"Nothing was changed: {owner} owns this host's boot arguments, and would undo ours. {fix}")

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which boot loader a host has, and whether its arguments are ours to set."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ...._core.errors import Refusal
from ...._core.host import Host
from ...._core.kernel_arguments import key
from ...._formats import envfile
from ...._platforms.registry import platform_of
from ...._system.machine import Machine
from ...._system.tuning import boot_tool
from ..command_line import ISOLATION_KEYS
from .base import Loader
from .grubby import Grubby
from .update_grub import UpdateGrub

_TUNED = "/etc/tuned/bootcmdline"


def find(machine: Machine) -> Loader | None:
    return next((loader for loader in (UpdateGrub(machine), Grubby(machine)) if loader.is_mine()), None)


def require(machine: Machine, ours: Sequence[str]) -> Loader:
    if loader := find(machine):
        return loader
    raise Refusal(
        "Nothing was changed: this host has no GRUB menu that update-grub or grubby keeps. "
        f"Give its boot loader these arguments yourself: {' '.join(ours) or 'none'}"
    )


def check_owner(machine: Machine, host: Host, ours: Sequence[str]) -> None:
    platform, words = platform_of(host), " ".join(ours)
    if platform.boot_remedy:
        _refuse(platform.title, platform.boot_remedy.format(arguments=words))
    if boot_tool(machine) == "rpm-ostree":
        _refuse("ostree", f"Run `{shlex.join(['rpm-ostree', 'kargs', *(f'--append={word}' for word in ours)])}`.")
    tuned = envfile.parse(machine.read(_TUNED) or "", _TUNED).get("TUNED_BOOT_CMDLINE", "").split()
    if shared := [word for word in tuned if key(word) in (*ISOLATION_KEYS, *map(key, ours))]:
        fix = f"Put `cmdline={words}` under [bootloader] in its profile, or run `tuned-adm off`."
        _refuse(f"TuneD, which sets {' '.join(shared)},", fix)


def _refuse(owner: str, fix: str) -> None:
    raise Refusal(f"Nothing was changed: {owner} owns this host's boot arguments, and would undo ours. {fix}")

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a boot loader answers. Both kinds are GRUB, and share its one-shot boot."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from ...._core import kernel_arguments
from ...._core.errors import Failure
from ...._host import command_line
from ...._system.machine import Machine, decode

TRIAL_TITLE = "Trial of new boot arguments, by coresplit.aio"
# GRUB reads these, but writes none of them, so it would boot the trial for ever.
_UNWRITABLE = {"abstraction": {"lvm", "diskfilter", "cryptodisk"}, "fs": {"btrfs", "zfs"}}
_SUPERUSERS = re.compile(r"(?m)^[^#\n]*\bsuperusers=")  # With an empty list, nobody may boot a restricted entry.
# The RHEL family's menu always has this, and user.cfg decides.
_IF_PASSWORD = re.compile(r'if \[ -n "\$\{?GRUB2_PASSWORD\}?" \].*?\bfi\b', re.DOTALL)


class Loader:
    name: str  # Of the command that makes arguments permanent.
    grub: str  # Its commands' prefix, and its folder in /boot.

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.menu = f"/boot/{self.grub}/grub.cfg"
        self.environment = f"/boot/{self.grub}/grubenv"

    def is_mine(self) -> bool:
        tools = (f"{folder}/{self.name}" for folder in ("/usr/sbin", "/sbin"))
        return any(map(self.machine.exists, tools)) and self.machine.exists(self.menu)

    def obstacle(self) -> str | None:
        """Why what its command writes would not reach the kernel."""
        return None

    def arguments(self) -> list[str] | None:
        """Those of the running kernel's permanent entry, if it has one."""
        raise NotImplementedError

    def make_permanent(self, ours: Sequence[str], whole: Sequence[str]) -> None:
        """`whole` is what `arguments` is to answer afterwards."""
        raise NotImplementedError

    def add_trial(self, whole: Sequence[str]) -> str:
        """The id of a new entry, which is never the default."""
        raise NotImplementedError

    def remove_trial(self) -> None:
        raise NotImplementedError

    def is_restricted(self) -> bool:
        """Whether only a superuser may boot the running kernel's entry, once GRUB has any."""
        raise NotImplementedError

    def has_superusers(self) -> bool:
        folder = posixpath.dirname(self.menu)
        text = "\n".join(self.machine.read(path) or "" for path in (self.menu, f"{folder}/custom.cfg"))
        if not re.search(r"(?m)^GRUB2_PASSWORD=\S", self.machine.read(f"{folder}/user.cfg") or ""):
            text = _IF_PASSWORD.sub("", text)
        return bool(_SUPERUSERS.search(text))

    def why_no_trial(self) -> str | None:
        if self.has_superusers() and self.is_restricted():
            return (
                f"{self.menu} sets a password, and the running kernel's entry is not --unrestricted, so GRUB would "
                "wait at its prompt"
            )
        if "next_entry" not in (self.machine.read(self.menu) or ""):
            return f"{self.menu} does not look for a one-shot entry"
        for target, kinds in _UNWRITABLE.items():
            probe = [f"{self.grub}-probe", f"--target={target}", self.environment]
            if found := kinds.intersection(decode(self.machine.run(probe, check=not self.machine.root)).split()):
                return f"{self.environment} is on {min(found)}, where GRUB cannot clear its one-shot entry"
        return None

    def arm(self, whole: Sequence[str]) -> None:
        entry = self.add_trial(whole)
        self.machine.run([f"{self.grub}-reboot", entry])
        if f"\nnext_entry={entry}\n" not in (self.machine.read(self.environment) or ""):
            raise Failure(f"{self.environment} does not name the trial after {self.grub}-reboot. Check that file.")

    def disarm(self) -> None:
        if "\nnext_entry=" in (self.machine.read(self.environment) or ""):
            self.machine.run([f"{self.grub}-editenv", self.environment, "unset", "next_entry"])
        self.remove_trial()

    def is_running_kernel(self, image: str) -> bool:
        booted = kernel_arguments.value(command_line.booted(self.machine), "BOOT_IMAGE") or ""
        return bool(image) and posixpath.basename(image.strip("\"'")) == posixpath.basename(booted)

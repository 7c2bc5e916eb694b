# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The RHEL family's GRUB: a file for each entry, which grubby edits."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from ...._core.kernel_arguments import key
from ...._host.command_line import PAGE_KEYS
from ...._system import files
from ...._system.machine import Machine
from .base import TRIAL_TITLE, Loader

ENTRIES = "/boot/loader/entries"
_DEFAULTS = "/etc/default/grub"
# GRUB sorts by file name, as RPM sorts NAME-VERSION-RELEASE, and boots the highest when it has no saved entry.
# The name `A` is below every machine ID, so the trial comes last.
_TRIAL = "A-0-coresplit_trial"
_TRIAL_FILE = re.compile(r".*-0-coresplit[_-]trial\.conf")  # Release 1.1.0 may have left one with a dash.
_IS_MENU = re.compile(r"(?m)^[ \t]*(?:blscfg|menuentry)\b")
_READS_ENTRIES = re.compile(r"(?m)^[ \t]*blscfg\b")


class Grubby(Loader):
    name, grub = "grubby", "grub2"

    def __init__(self, machine: Machine) -> None:
        """RHEL 8 on UEFI has its menu on the EFI partition. Later releases have only a stub there."""
        super().__init__(machine)
        if machine.exists("/sys/firmware/efi") and machine.exists(ENTRIES):
            menus = (f"/boot/efi/EFI/{vendor}/grub.cfg" for vendor in machine.entries("/boot/efi/EFI"))
            self.menu = next((menu for menu in menus if _IS_MENU.search(machine.read(menu) or "")), self.menu)
        if not machine.exists(self.environment):
            self.environment = f"{posixpath.dirname(self.menu)}/grubenv"

    def obstacle(self) -> str | None:
        if _READS_ENTRIES.search(self.machine.read(self.menu) or ""):
            return None
        return f"{self.menu} does not read the entries that grubby edits, as with GRUB_ENABLE_BLSCFG=false"

    def arguments(self) -> list[str] | None:
        """RHEL 8's entries have `$kernelopts`, a variable of GRUB's environment, which grubby edits in their place."""
        name = self._entry()
        if name is None:
            return None
        shared = self._variable("kernelopts")
        return re.sub(
            r"\$\{?kernelopts\b\}?", lambda use: shared or use[0], _field(self._text(name), "options")
        ).split()

    def is_restricted(self) -> bool:
        text = self._text(self._entry() or "")
        users = re.sub(r"\$\{?(\w+)\}?", lambda use: self._variable(use[1]), _field(text, "grub_users"))
        return bool(users.strip()) or "--unrestricted" not in _field(text, "grub_arg").split()

    def why_no_trial(self) -> str | None:
        if (saved := self._variable("saved_entry")) == str(len(self._names())):
            return f"saved_entry is the number {saved}, which the trial's entry would get"
        return super().why_no_trial()

    def make_permanent(self, ours: Sequence[str], whole: Sequence[str]) -> None:
        """grubby edits by key, so all the words of a key are given again."""
        now = self.arguments() or []
        keys = {name for name in map(key, (*now, *whole)) if _with_keys(now, {name}) != _with_keys(whole, {name})}
        keys |= {*PAGE_KEYS} if keys & {*PAGE_KEYS} else set()
        if old := dict.fromkeys(word.partition("=")[0] for word in _with_keys(now, keys)):
            self._update(f"--remove-args={' '.join(old)}")
        if new := _with_keys(whole, keys):
            self._update(f"--args={' '.join(new)}")

    def add_trial(self, whole: Sequence[str]) -> str:
        name = self._entry() or ""
        fields = {"title": TRIAL_TITLE, "version": "0-coresplit_trial", "options": " ".join(whole)}
        kept = [line for line in self._text(name).splitlines() if line.partition(" ")[0] not in (*fields, "id")]
        lines = [*(f"{field} {text}" for field, text in fields.items()), *kept]
        files.write_checked(self.machine, {f"{ENTRIES}/{_TRIAL}.conf": "".join(f"{line}\n" for line in lines)})
        return _TRIAL

    def remove_trial(self) -> None:
        for name in self.machine.entries(ENTRIES):
            if _TRIAL_FILE.fullmatch(name):
                files.put(self.machine, f"{ENTRIES}/{name}", None)

    def _update(self, option: str) -> None:
        """grubby overwrites every setting whose name starts like GRUB_CMDLINE_LINUX, so the others are put back."""
        before = (self.machine.read(_DEFAULTS) or "").splitlines(keepends=True)
        try:
            self.machine.run([self.name, "--update-kernel=ALL", option])
        finally:
            after = (self.machine.read(_DEFAULTS) or "").splitlines(keepends=True)
            if len(after) == len(before) and after != before:
                lines = (old if re.match(r"GRUB_CMDLINE_LINUX\w", old) else new for old, new in zip(before, after))
                files.write_checked(self.machine, {_DEFAULTS: "".join(lines)})

    def _names(self) -> list[str]:
        names = self.machine.entries(ENTRIES)
        return [name for name in names if name.endswith(".conf") and not _TRIAL_FILE.fullmatch(name)]

    def _entry(self) -> str | None:
        """A cloned host can have a kernel under several machine IDs."""
        names = [name for name in self._names() if self.is_running_kernel(_field(self._text(name), "linux"))]
        saved = f"{self._variable('saved_entry')}.conf"
        return saved if saved in names else max(names, default=None)

    def _variable(self, name: str) -> str:
        found = re.search(f"(?m)^{name}=(.*)", self.machine.read(self.environment) or "")
        return found[1] if found else ""

    def _text(self, name: str) -> str:
        return self.machine.read(f"{ENTRIES}/{name}") or ""


def _field(text: str, name: str) -> str:
    return " ".join(re.findall(rf"(?m)^{name}[ \t]+(.*\S)", text))


def _with_keys(words: Sequence[str], keys: set[str]) -> list[str]:
    return [word for word in words if key(word) in keys]

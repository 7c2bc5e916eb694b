# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The RHEL family's GRUB: a file for each entry, which grubby edits."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...._core.kernel_arguments import key
from ...._system import files
from .base import TRIAL_TITLE, Loader

ENTRIES = "/boot/loader/entries"
_TRIAL = "0-coresplit-trial"  # GRUB sorts by version, so this comes after every kernel, as the rescue entry does.
_PAGE_KEYS = {"default_hugepagesz", "hugepagesz", "hugepages"}  # Their order matters, so they move together.


class Grubby(Loader):
    name, grub = "grubby", "grub2"

    def arguments(self) -> list[str] | None:
        """RHEL 8's entries have `$kernelopts`, a variable of GRUB's environment, which grubby edits in their place."""
        name = self._entry()
        if name is None:
            return None
        shared = re.search("(?m)^kernelopts=(.*)", self.machine.read(self.environment) or "")
        options = _field(self._text(name), "options")
        return (options.replace("$kernelopts", shared[1]) if shared else options).split()

    def make_permanent(self, ours: Sequence[str], whole: Sequence[str]) -> None:
        """grubby edits by key, so all the words of a key are given again."""
        now = self.arguments() or []
        keys = {name for name in map(key, (*now, *whole)) if _with_keys(now, {name}) != _with_keys(whole, {name})}
        keys |= _PAGE_KEYS if keys & _PAGE_KEYS else set()
        if old := dict.fromkeys(word.partition("=")[0] for word in _with_keys(now, keys)):
            self.machine.run([self.name, "--update-kernel=ALL", f"--remove-args={' '.join(old)}"])
        if new := _with_keys(whole, keys):
            self.machine.run([self.name, "--update-kernel=ALL", f"--args={' '.join(new)}"])

    def add_trial(self, whole: Sequence[str]) -> str:
        name = self._entry() or ""
        fields = {"title": TRIAL_TITLE, "version": _TRIAL, "options": " ".join(whole)}
        kept = [line for line in self._text(name).splitlines() if line.partition(" ")[0] not in (*fields, "id")]
        entry = f"{name.partition('-')[0]}-{_TRIAL}"
        lines = [*(f"{field} {text}" for field, text in fields.items()), *kept]
        files.write_checked(self.machine, {f"{ENTRIES}/{entry}.conf": "".join(f"{line}\n" for line in lines)})
        return entry

    def remove_trial(self) -> None:
        for name in self.machine.entries(ENTRIES):
            if name.endswith(f"{_TRIAL}.conf"):
                files.put(self.machine, f"{ENTRIES}/{name}", None)

    def _entry(self) -> str | None:
        names = (name for name in self.machine.entries(ENTRIES) if name.endswith(".conf") and _TRIAL not in name)
        return next((name for name in names if self.is_running_kernel(_field(self._text(name), "linux"))), None)

    def _text(self, name: str) -> str:
        return self.machine.read(f"{ENTRIES}/{name}") or ""


def _field(text: str, name: str) -> str:
    return " ".join(re.findall(rf"(?m)^{name}[ \t]+(.*\S)", text))


def _with_keys(words: Sequence[str], keys: set[str]) -> list[str]:
    return [word for word in words if key(word) in keys]

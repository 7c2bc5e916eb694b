# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Debian's and Ubuntu's GRUB: a fragment of its settings, and a generated menu."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from ...._core.kernel_arguments import key
from ...._host.command_line import displaced
from ...._host.tuning import GRUB_FRAGMENT
from ...._system import files
from ...._system.systemd import HEADER
from .base import TRIAL_TITLE, Loader

CUSTOM = "/boot/grub/custom.cfg"  # Read at boot, so a trial leaves the menu as it is.
_ENTRY = re.compile(r"^([ \t]*)menuentry[ \t](.*)\{[ \t]*\n((?:.*\n)*?)\1\}", re.MULTILINE)
_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+""")
# Under GRUB_FORCE_PARTUUID, Ubuntu boots with no initramfs, and after a panic boots the same entry again with one.
_TWO_WAYS = re.compile(r"^([ \t]*)if .*initrdfail.*then\n((?:.*\n)*?)\1else\n(?:.*\n)*?\1fi\n", re.MULTILINE)
# Each would carry the trial into the next boot: as its entry, or as a menu that waits.
_REMEMBERING = re.compile(r"^[ \t]*(?:savedefault|initrdfail|recordfail)[ \t]*\n", re.MULTILINE)
_LINUX = re.compile(r"^([ \t]*linux(?:efi|16)?[ \t]+(\S+))(.*)", re.MULTILINE)
_VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")
_TRIAL = "coresplit-trial"
_TRIAL_ENTRY = re.compile(rf"\nmenuentry .* --id {_TRIAL} \{{\n(?:.*\n)*?\}}\n")


class UpdateGrub(Loader):
    name, grub = "update-grub", "grub"

    def arguments(self) -> list[str] | None:
        """Where Ubuntu has two lines, the first has the initramfs, and the second only adds `panic=-1`."""
        line = _LINUX.search(self._entry()[1])
        return line[3].split() if line else None

    def is_restricted(self) -> bool:
        return self._access() != ["--unrestricted"]

    def make_permanent(self, ours: Sequence[str], whole: Sequence[str]) -> None:
        files.write_checked(self.machine, {GRUB_FRAGMENT: _fragment(ours) if ours else None})
        self.machine.run([self.name], timeout=600)

    def why_no_trial(self) -> str | None:
        if "custom.cfg" not in (self.machine.read(self.menu) or ""):
            return f"{self.menu} does not read {CUSTOM}, where the trial's entry would go"
        return super().why_no_trial()

    def add_trial(self, whole: Sequence[str]) -> str:
        body = _TWO_WAYS.sub(lambda ways: textwrap.indent(textwrap.dedent(ways[2]), ways[1]), self._entry()[1])
        body = _LINUX.sub(lambda line: f"{line[1]} {' '.join(whole)}", _REMEMBERING.sub("", body))
        head = " ".join([f"menuentry '{TRIAL_TITLE}'", *self._access(), "--id", _TRIAL])
        entry = f"\n{head} {{\n" + textwrap.indent(textwrap.dedent(body), "\t") + "}\n"
        files.write_checked(self.machine, {CUSTOM: self._others() + entry})
        return _TRIAL

    def remove_trial(self) -> None:
        if _TRIAL_ENTRY.search(self.machine.read(CUSTOM) or ""):
            files.put(self.machine, CUSTOM, self._others() or None)

    def _others(self) -> str:
        return _TRIAL_ENTRY.sub("", self.machine.read(CUSTOM) or "")

    def _entry(self) -> tuple[str, str]:
        """The running kernel's: its title and options, and its body. Its recovery entry comes later."""
        for entry in _ENTRY.finditer(self.machine.read(self.menu) or ""):
            if (line := _LINUX.search(entry[3])) and self.is_running_kernel(line[2]):
                return entry[2], entry[3]
        return "", ""

    def _access(self) -> list[str]:
        """The entry's options that say who may boot it. With both, GRUB goes by `--users`."""
        words, kept = _WORD.findall(self._entry()[0]), []
        for word, following in zip(words, [*words[1:], ""]):
            if word == "--users":
                kept += [word, following]
            elif word.startswith("--users=") or (word == "--unrestricted" and word not in kept):
                kept.append(word)
        return kept


def _fragment(ours: Sequence[str]) -> str:
    """Ours stay out of the recovery entries, which are the way back in."""
    lines = []
    if keys := "|".join(key(word).replace("_", "[_-]") for word in displaced(ours, ours)):
        strip = f"sed -E 's/ ({keys})=[^ ]*//g; s/^ //'"
        lines += [f"""{name}=$(printf ' %s' "${name}" | {strip})""" for name in _VARIABLES]
    return HEADER + "".join(f"{line}\n" for line in [*lines, f'{_VARIABLES[1]}="${_VARIABLES[1]} {" ".join(ours)}"'])

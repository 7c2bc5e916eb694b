# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Debian's and Ubuntu's GRUB: a fragment of its settings, and a generated menu."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from ...._core.kernel_arguments import key
from ...._system import files
from ...._system.systemd import HEADER
from ..command_line import displaced
from .base import TRIAL_TITLE, Loader

FRAGMENT = "/etc/default/grub.d/zz-coresplit.cfg"  # Last, since a cloud image's fragment overwrites the variable.
CUSTOM = "/boot/grub/custom.cfg"  # Read at boot, so a trial leaves the menu as it is.
_ENTRY = re.compile(r"^([ \t]*)menuentry .*\{\n((?:.*\n)*?)\1\}", re.MULTILINE)
_LINUX = re.compile(r"^([ \t]*linux(?:efi|16)?[ \t]+(\S+))(.*)", re.MULTILINE)
_VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")
_TRIAL = "coresplit-trial"
_TRIAL_ENTRY = re.compile(rf"\nmenuentry .* --id {_TRIAL} \{{\n(?:.*\n)*?\}}\n")


class UpdateGrub(Loader):
    name, grub = "update-grub", "grub"

    def arguments(self) -> list[str] | None:
        """Ubuntu may try a boot with no initramfs first. The last line is the one that always works."""
        body = self._body()
        return _LINUX.findall(body)[-1][2].split() if body else None

    def make_permanent(self, ours: Sequence[str], whole: Sequence[str]) -> None:
        files.write_checked(self.machine, {FRAGMENT: _fragment(ours) if ours else None})
        self.machine.run([self.name], timeout=600)

    def why_no_trial(self) -> str | None:
        if "custom.cfg" not in (self.machine.read(self.menu) or ""):
            return f"{self.menu} does not read {CUSTOM}, where the trial's entry would go"
        return super().why_no_trial()

    def add_trial(self, whole: Sequence[str]) -> str:
        body = _LINUX.sub(lambda line: f"{line[1]} {' '.join(whole)}", self._body() or "")
        body = re.sub(r"(?m)^[ \t]*savedefault\n", "", textwrap.indent(textwrap.dedent(body), "\t"))
        entry = f"\nmenuentry '{TRIAL_TITLE}' --id {_TRIAL} {{\n{body}}}\n"
        files.write_checked(self.machine, {CUSTOM: self._others() + entry})
        return _TRIAL

    def remove_trial(self) -> None:
        if _TRIAL_ENTRY.search(self.machine.read(CUSTOM) or ""):
            files.put(self.machine, CUSTOM, self._others() or None)

    def _others(self) -> str:
        return _TRIAL_ENTRY.sub("", self.machine.read(CUSTOM) or "")

    def _body(self) -> str | None:
        """A kernel's recovery entry comes after its own."""
        bodies = (entry[2] for entry in _ENTRY.finditer(self.machine.read(self.menu) or ""))
        return next(
            (body for body in bodies if (line := _LINUX.search(body)) and self.is_running_kernel(line[2])), None
        )


def _fragment(ours: Sequence[str]) -> str:
    """Ours stay out of the recovery entries, which are the way back in."""
    lines = []
    if keys := "|".join(key(word).replace("_", "[_-]") for word in displaced(ours, ours)):
        strip = f"sed -E 's/ ({keys})=[^ ]*//g; s/^ //'"
        lines += [f"""{name}=$(printf ' %s' "${name}" | {strip})""" for name in _VARIABLES]
    return HEADER + "".join(f"{line}\n" for line in [*lines, f'{_VARIABLES[1]}="${_VARIABLES[1]} {" ".join(ours)}"'])

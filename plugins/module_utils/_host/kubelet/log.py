# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The last words of a kubelet that did not start, less whatever it repeats from its files."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator

from ..._core.errors import HIDDEN, SplitError, without_passwords
from ..._system.machine import Machine, decode
from .fields import FIELDS
from .locate import checkpoint_paths, read_kubelet
from .sources import API_VERSION, KIND
from .state import Kubelet

_ERROR = re.compile(r"[EF][0-9]{4} |[Ee]rror|panic|.*level=(?:error|fatal)")
_LINES = 5
_LONGEST_LINE = 500
_SHORTEST_SECRET = 6
_NO_SETTINGS = ("/proc/", "/sys/", "/var/lib/dpkg/")
_COMMENT = re.compile(r"^[ \t]*[#;].*", re.MULTILINE)
_WORD = re.compile(r"""[^\s"',\[\]{}]+""")
_NAMES = re.compile(r"^(?:[\w.-]+=(?=[^=]))+")


def last_words(machine: Machine, kubelet: Kubelet, since: int) -> str:
    command = ["journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=200", f"--since=@{since}"]
    lines = decode(machine.run([*command, f"--unit={kubelet.unit}"], check=False)).splitlines()
    errors = [line for line in lines if _ERROR.match(line)][-_LINES:]
    text = "\n".join(dict.fromkeys([*errors, *lines[-2 if errors else -_LINES :]]))  # The last are systemd's verdict.
    for value in sorted(_private_values(machine, kubelet), key=len, reverse=True):
        text = text.replace(value, HIDDEN)
    return "\n".join(line[:_LONGEST_LINE] for line in without_passwords(text).splitlines())


class _Reads(Machine):
    """Keeps the text of the files that are read through it."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine.root or "/")
        self.texts: dict[str, str] = {}

    def read(self, path: str) -> str | None:
        text = super().read(path)
        if text and not path.startswith(_NO_SETTINGS):
            self.texts[path] = text
        return text


def _private_values(machine: Machine, kubelet: Kubelet) -> set[str]:
    """A secret can have any name, so this is every value in its files but paths and the settings that we deal with."""
    reads = _Reads(machine)
    with contextlib.suppress(SplitError):
        read_kubelet(reads, None, kubelet.paths)
    texts = [text for path, text in reads.texts.items() if path not in checkpoint_paths(kubelet)]
    settings = [kubelet.configured.values.get(name) for name in FIELDS]
    public = {API_VERSION, KIND, "kubelet", *_values(json.dumps(settings, default=str))}
    return {value for text in texts for value in _values(text)} - public


def _values(text: str) -> Iterator[str]:
    for word in _WORD.findall(_COMMENT.sub("", text)):
        value = _NAMES.sub("", word)
        if len(value) >= _SHORTEST_SECRET and not value.startswith(("--", "/", "$")) and not value.endswith(":"):
            yield value

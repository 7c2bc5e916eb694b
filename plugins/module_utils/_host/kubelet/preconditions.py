# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a starting kubelet finds, beside CPUs, memory and cgroups."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Sequence

from ..._system.machine import Machine
from .state import PROTECTED_SYSCTLS, RESERVATIONS, Kubelet, Preconditions

_DELETES = re.compile(r"\b(?:rm|unlink)\b([^;&|]*)")


def read_preconditions(
    machine: Machine, kubelet: Kubelet, hooks: Sequence[str], checkpoints: Sequence[str]
) -> Preconditions:
    """`hooks` are the commands that its unit runs between one kubelet and the next."""
    deleted = [word for hook in hooks for words in _DELETES.findall(hook) for word in re.findall(r"/[^\s'\"]+", words)]
    return Preconditions(
        swap=() if any("swapoff" in hook for hook in hooks) else _swap(machine),
        sysctls={} if any("sysctl" in hook for hook in hooks) else _sysctls(machine, kubelet),
        storage=_storage(machine, kubelet),
        deleted_checkpoints=tuple(
            path for path in checkpoints if any(fnmatch.fnmatchcase(path, pattern) for pattern in deleted)
        ),
    )


def _swap(machine: Machine) -> tuple[str, ...]:
    lines = (machine.read("/proc/swaps") or "").splitlines()[1:]
    return tuple(line.split()[0] for line in lines if line.strip())


def _sysctls(machine: Machine, kubelet: Kubelet) -> dict[str, int]:
    keys = PROTECTED_SYSCTLS if kubelet.configured.values.get("protectKernelDefaults") else {}
    texts = {key: machine.value(f"/proc/sys/{key.replace('.', '/')}") or "" for key in keys}
    return {key: int(text) for key, text in texts.items() if re.fullmatch("-?[0-9]{1,20}", text)}


def _storage(machine: Machine, kubelet: Kubelet) -> int | None:
    reserves = any("ephemeral-storage" in kubelet.configured.mapping(name) for name in RESERVATIONS)
    if not (reserves and machine.live and machine.is_folder(kubelet.root_dir)):
        return None
    found = os.statvfs(kubelet.root_dir)
    return found.f_blocks * found.f_frsize

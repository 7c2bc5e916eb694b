# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""IRQ and workqueue masks, irqbalance's file, and the writes that the kernel has refused."""

from __future__ import annotations

import contextlib
import errno
import stat
import time
from collections.abc import Mapping

from ..._core import irqs
from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal
from ..._core.irqs import Interrupts, Irq, Irqbalance, Refused
from ..._system import files, lock, systemd
from ..._system.cgroups import MOUNT
from ..._system.machine import Machine
from . import irqbalance

IRQBALANCE_UNIT = "irqbalance.service"
IRQBALANCE_FILES = ("/etc/sysconfig/irqbalance", "/etc/default/irqbalance")
# Before Linux 6.12 only a write tells that an IRQ cannot move. /run forgets the answer with the boot.
REFUSALS = f"{lock.FOLDER}/irq-refusals"

_REASONS = {
    errno.EIO: irqs.IMMOVABLE,
    errno.EPERM: irqs.IMMOVABLE,
    errno.ENOSPC: irqs.NO_VECTORS,
    errno.EBUSY: irqs.BUSY,
    errno.EINVAL: irqs.NOT_KEPT,
    errno.ENOENT: irqs.NOT_KEPT,
}
_BUSY_TRIES = 3


def read_interrupts(machine: Machine) -> Interrupts | None:
    refused = _read_refusals(machine)
    numbers = sorted(int(name) for name in machine.entries("/proc/irq") if name.isdecimal())
    found = tuple(filter(None, (_read_irq(machine, number, refused) for number in numbers)))
    default = read_mask(machine, irqs.DEFAULT_MASK)
    if not found and default is None:
        return None
    return Interrupts(
        irqs=found,
        default=default,
        workqueues=read_mask(machine, irqs.WORKQUEUE_MASK),
        irqbalance=_read_irqbalance(machine),
        writeback=read_mask(machine, irqs.WRITEBACK_MASK),
        refused=refused,
    )


def read_mask(machine: Machine, path: str) -> CpuSet | None:
    text = machine.value(path)
    if not text:
        return None
    return CpuSet.parse(text, path) if path.endswith("_list") else CpuSet.parse_mask(text, path)


def write_mask(machine: Machine, path: str, cpus: CpuSet) -> str | None:
    """Why the kernel refused, if it did."""
    for _ in range(_BUSY_TRIES):
        try:
            machine.set_value(path, str(cpus) if path.endswith("_list") else cpus.mask())
        except OSError as error:
            if error.errno not in _REASONS:
                raise
            if error.errno != errno.EBUSY:
                return _REASONS[error.errno]
            time.sleep(0.05)  # The IRQ's last move is still under way.
        else:
            return None
    return irqs.BUSY


def save_refusals(machine: Machine, refused: Mapping[str, Refused]) -> None:
    lines = [f"{path} {each.reason} {each.cpus}\n" for path, each in sorted(refused.items())]
    files.put(machine, REFUSALS, "".join(lines) or None)


def _read_refusals(machine: Machine) -> dict[str, Refused]:
    refused = {}
    with contextlib.suppress(Refusal, ValueError):  # Without root, or if it is garbled, the kernel is asked again.
        for line in (machine.read(REFUSALS) or "").splitlines():
            path, reason, cpus = line.split()
            refused[path] = Refused(reason, CpuSet.parse(cpus))
    return refused


def _read_irq(machine: Machine, number: int, refused: Mapping[str, Refused]) -> Irq | None:
    folder = f"/proc/irq/{number}"
    for path in (f"{folder}/smp_affinity_list", f"{folder}/smp_affinity"):
        if cpus := read_mask(machine, path):
            writable = bool((machine.mode(path) or 0) & stat.S_IWUSR)
            fixed = path in refused and refused[path].reason == irqs.IMMOVABLE
            movable = writable and not fixed
            effective = None if movable else machine.value(f"{folder}/effective_affinity_list")
            fires_on = None if effective is None else CpuSet.parse(effective, "An IRQ's effective affinity")
            return Irq(number, tuple(machine.folders(folder)), cpus, movable, fires_on)
    return None


def _read_irqbalance(machine: Machine) -> Irqbalance | None:
    path = next(filter(machine.exists, IRQBALANCE_FILES), None)
    if path is None:
        if not systemd.is_installed(machine, IRQBALANCE_UNIT):
            return None
        path = IRQBALANCE_FILES[machine.exists("/etc/debian_version") or not machine.is_folder("/etc/sysconfig")]
    # Its cgroup answers as well as systemctl would, with no command.
    members = (f"{MOUNT}{tree}/system.slice/{IRQBALANCE_UNIT}/cgroup.procs" for tree in ("", "/systemd"))
    running = any(map(machine.value, members))
    lists = (machine.value(f"/sys/devices/system/cpu/{name}") or "" for name in ("isolated", "nohz_full"))
    isolated = CpuSet.union(CpuSet.parse(text) for text in lists if text != "(null)")
    return Irqbalance(path, running, irqbalance.banned_cpus(machine.read(path) or "", path), isolated)

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The policy script that keeps irqbalance off chosen devices. It names them, since IRQ numbers change at boot."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

from ..._host.irqs.model import Irq
from ..._system.devices import PCI_DEVICES

PATH = "/usr/local/sbin/coresplit-irq-policy"

_START = """#!/bin/sh
# Written by coresplit.aio. `ansible-playbook coresplit.aio.reset` removes it.
# irqbalance runs this for each IRQ, with its device's folder and its number.
irq=$2
ban() { if [ -e "$1/$irq$2" ]; then echo ban=true; exit 0; fi; }
"""
_THEIRS = """# The policy that was in force before: a script, or a folder of them.
for script in {0} {0}/*; do [ -f "$script" ] && [ -x "$script" ] && "$script" "$@" && break; done
"""


def ban_lines(irq: Irq, address: str | None) -> list[str]:
    """By PCI address where a whole interface was chosen: irqbalance may run where it sees no interface."""
    if address:
        return [shlex.join(["ban", f"{PCI_DEVICES}/{address}/msi_irqs"])]
    return [shlex.join(["ban", "/proc/irq", f"/{name}"]) for name in irq.devices if name.isprintable()]


def script(text: str | None, bans: Iterable[str], theirs: str | None) -> str:
    """The script that is there, with more bans. irqbalance takes only one, so ours runs theirs."""
    lines = sorted({*(line for line in (text or "").splitlines() if line.startswith("ban ")), *bans})
    rest = _THEIRS.format(shlex.quote(theirs)) if theirs else ""
    return _START + "".join(f"{line}\n" for line in lines) + rest + "exit 0\n"

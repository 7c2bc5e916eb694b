# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a trial boot has done what its arguments ask, and has come up whole."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence

from ..._core.errors import Refusal, SplitError
from ..._core.kernel_arguments import cpus, ends_balancing, listed_cpus
from ..._core.quantity import format_bytes
from ..._host.command_line import page_total, reserved_pages
from ..._host.kubelet import service
from ..._host.kubelet.log import last_words
from ..._host.kubelet.stability import Start
from ..._host.observe import observe
from ..._host.pages import kernel
from ..._system import systemd
from ..._system.machine import Machine, decode
from ..._system.sysfs import read_topology


def kernel_faults(machine: Machine, ours: Sequence[str]) -> Iterator[str]:
    """The kernel drops an argument that it cannot follow, with no more than a line in its log."""
    topology = read_topology(machine)
    lists = {"nohz_full": ("nohz_full", topology.tickless)}
    if ends_balancing(ours):
        lists = {"isolated": ("isolcpus", topology.boot_isolated), **lists}
    for name, (argument, shown) in lists.items():
        with contextlib.suppress(Refusal):  # A later kernel may know spellings that we do not.
            if (asked := listed_cpus(ours, argument)) and cpus(
                ours, argument, topology.present
            ) & topology.online != shown:
                yield f'/sys/devices/system/cpu/{name} is "{shown}", not "{asked}"'
    pools = kernel.read_pools(machine)
    for size, text in reserved_pages(ours).items():
        wanted = page_total(text)
        if (got := sum(pool.pages for place, pool in pools.items() if place[0] == size)) < wanted:
            yield f"the kernel found {got} of {wanted} pages of {format_bytes(size)}"


def kubelet_fault(machine: Machine, patience: float) -> str:
    """Waits for a stable kubelet, and then for the boot service, which stands back once a run writes."""
    deadline = time.monotonic() + patience
    if not service.wait_until_settled(machine, patience):
        return f"the kubelet did not start within {patience:g} seconds"
    is_active = ["systemctl", "is-active", systemd.BOOT_SERVICE]
    while decode(machine.run(is_active, check=False)).strip() == "active" and time.monotonic() < deadline:
        time.sleep(2)
    host = observe(machine, api=False, interrupts=False)
    if host.kubelet is None:
        return f"the kubelet cannot be read ({host.gaps.get('kubelet')})"
    try:
        Start(machine, host.kubelet, max(deadline - time.monotonic(), 1)).wait_until_stable(host, None)
    except SplitError as error:
        return f"the kubelet is not stable ({str(error).rstrip('.')})"
    return ""


def kubelet_log(machine: Machine) -> str:
    """Its last errors in this boot, free of secrets."""
    kubelet = observe(machine, api=False, interrupts=False).kubelet
    uptime = (machine.value("/proc/uptime") or "0").partition(".")[0]
    return last_words(machine, kubelet, int(time.time()) - int(uptime)) if kubelet else ""

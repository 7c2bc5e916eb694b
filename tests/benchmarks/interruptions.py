"""How often a pinned poller is interrupted under one planted load, on a host that is tuned in five ways."""

import json
import time
from functools import cache
from pathlib import Path

from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments.derive import isolation
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.layout import Layout
from lab import partitions, pools
from lab.controller import Controller
from lab.progress import say
from lab.session import session
from lab.waiting import wait_until

from .harness import Figure, row

CPU, SECONDS = 6, 15
WITNESS = Path(__file__).with_name("_interruptions_in_guest.py")
POOLS = {**pools.DECLARATION, "coresplit_manage": ["daemons", "pods", "irqs"]}
QUIET = {**POOLS, "coresplit_live_isolation": ["isolated"], "coresplit_quiet_kernel": True}
LAYOUT = Layout(*map(CpuSet.parse, ("0-1", "", "6-7", "2-5", "0-5")))
# A service with a worker for each CPU. Each starts programs that write straight to the disk.
LOAD = """systemd-run --quiet --unit=load sh -c 'for n in 1 2 3 4 5 6 7 8; do
    while :; do dd if=/dev/zero of=/var/tmp/load-$n bs=4k count=20 oflag=direct status=none; done & done; wait'"""
TUNED = """printf 'isolated_cores=6-7\\nno_balance_cores=6-7\\n' > /etc/tuned/cpu-partitioning-variables.conf
    echo cpu-partitioning > /etc/tuned/active_profile; echo manual > /etc/tuned/profile_mode
    systemctl enable --now tuned"""
TUNED_LOG = "/var/log/tuned/tuned.log"
# The guest has no boot loader, so its running kernel loads the next one: kexec_file_load, then reboot.
KEXEC = """
import ctypes, os, sys, time
libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long
kernel, initrd = (os.open(f"/boot/{name}-{os.uname().release}", os.O_RDONLY) for name in ("vmlinuz", "initrd.img"))
line = f"{open('/proc/cmdline').read().strip()} {' '.join(sys.argv[1:])}".encode()
assert libc.syscall(long(320), kernel, initrd, long(len(line) + 1), line, long(0)) == 0, ctypes.get_errno()
os.sync()
if not os.fork():
    os.setsid()
    os.closerange(0, 3)
    time.sleep(1)
    os.sync()
    libc.reboot(0x45584543)
"""
_KEXEC_SECONDS = 6  # An SSH session that began before it would hang.


def with_pods(lab):
    (guest,) = lab.use("modern")
    # Where a CPU is idle, or the poller outweighs its neighbours, the scheduler keeps them off its CPU unasked.
    pools.submit(guest, "shop/web", "large", pools.stopped_workers(8))
    pools.start(guest, {"ran/du-0": "small"}, pools.stopped_workers(1))
    pools.reports(guest, ["web"])
    return guest


def count(guest, title):
    with pools.working(guest, "du-0") as poller, pools.working(guest, "web"):
        script = f"{LOAD}; python3 -IS - {poller} {CPU} {SECONDS}; systemctl stop load"
        counts = json.loads(guest.run(script, stdin=WITNESS.read_text()).stdout)
    say(f"{title}: {counts}")
    return counts


def boot_with(guest, arguments):
    """A boot that trips is reset, and so loses the arguments. It is then tried again."""

    def has_them():
        previous = guest.boot_id()
        guest.run(f"rm /var/log/pods/*/main/*.log; python3 -IS - {arguments}", stdin=KEXEC)
        guest.ssh.disconnect()
        time.sleep(_KEXEC_SECONDS)
        guest.wait_for_boot(previous)
        pools.reports(guest, ["du-0", "web"])
        return guest.read("/sys/devices/system/cpu/nohz_full") == "6-7\n"

    say(f"Booting with {arguments}")
    wait_until(has_them, "a boot with the new arguments", timeout=900)
    wait_until(lambda: len(guest.witness().pods) == 6, "the other pods", interval=3)


def wait_for_partition(guest):
    wait_until(lambda: partitions.by_pod(guest) == {"du-0": "isolated 6-7"}, "the partition", timeout=60, interval=2)


def wait_for_tuned(guest):
    applied = f"grep -q 'static tuning from profile .cpu-partitioning. applied' {TUNED_LOG}"
    wait_until(lambda: guest.run(applied, check=False).rc == 0, "TuneD's profile", timeout=120, interval=2)
    guest.run(f": > {TUNED_LOG}; sync")  # So that the line is not taken for the next boot's.


def ours(guest):
    yield "untuned"
    Controller(guest).run("converge", POOLS).succeeded()
    yield "pools"
    Controller(guest).run("converge", QUIET).succeeded()
    wait_for_partition(guest)
    yield "live"
    boot_with(guest, " ".join(isolation(["isolated"], LAYOUT, tickless=True)))
    guest.wait_for_boot_service()
    wait_for_partition(guest)
    yield "boot"


def tuneds(guest):
    guest.run(TUNED)
    wait_for_tuned(guest)
    boot_with(guest, guest.run(". /etc/tuned/bootcmdline; echo $TUNED_BOOT_CMDLINE").stdout.strip())
    wait_for_tuned(guest)
    yield "tuned"


@cache
def counted():
    found = {}
    with session() as lab:
        for tunings in (ours, tuneds):
            guest = with_pods(lab)
            found.update((title, count(guest, title)) for title in tunings(guest))
    return found


def total(title):
    counts = counted()[title]
    return Figure(sum(counts.values()), ", ".join(f"{kind} {number}" for kind, number in sorted(counts.items())))


for _name, _title in {
    "untuned": "untuned",
    "pools": "pools",
    "live": "pools, live isolation and a quiet kernel",
    "boot": "those with boot isolation",
    "tuned": "TuneD's cpu-partitioning",
}.items():
    row(f"Guest, a poller's interruptions in {SECONDS} s: {_title}", unit="")(lambda name=_name: total(name))


@row("Guest, a poller's interruptions: ours with boot isolation, beyond TuneD's", at_most=0, unit="")
def beyond_tuned():
    return Figure(total("boot").value - total("tuned").value)


@row("Guest, a poller's interruptions by tasks and devices: times fewer with no reboot", at_least=10)
def fewer_with_no_reboot():
    before, after = (counted()[title]["tasks"] + counted()[title]["devices"] for title in ("untuned", "live"))
    return Figure(before / max(after, 1), f"{after} against {before}")

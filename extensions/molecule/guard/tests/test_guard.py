"""A platform that is too small, and pods that exhaust memory. The tests share the guest and run in file order."""

import re
from contextlib import contextmanager

import pytest
from lab import pods
from lab.waiting import wait_until
from support.guests import failure

MI = 1 << 20
SPIN = "while :; do :; done"
# Four CPUs, since an emulated kubelet and containerd can fill two.
ROOMY = {"coresplit_platform_cores": 2, "coresplit_platform_memory": "1Gi"}
SLICE = "/sys/fs/cgroup/system.slice"
PAGES_MI = 64
# It writes the file itself, so that the pages are charged to it, and then never touches them again.
KEEP_PAGES = f"""
import mmap, os, signal
with open("/var/lib/pages", "w+b") as file:
    file.write(bytes({PAGES_MI * MI}))
    file.flush()
    os.fsync(file.fileno())
    pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    pages[::4096]
    signal.pause()
"""
EXHAUST = ("busybox", "dd", "if=/dev/zero", "of=/dev/null", "bs=2000M", "count=1")


@pytest.fixture(scope="module")
def guarded(controller):
    return controller.guarded()


@contextmanager
def three_busy_threads(guest):
    guest.run(f"systemd-run --unit=hog sh -c '{SPIN} & {SPIN} & {SPIN}'")
    try:
        yield
    finally:
        guest.run("systemctl stop hog")


def resident_mi(guest):
    pid = "$(systemctl show --value -p MainPID pages)"
    found = re.search(r"(?m)^Rss: +(\d+)", guest.run(f"grep -A8 /var/lib/pages /proc/{pid}/smaps", check=False).stdout)
    return int(found[1]) // 1024 if found else 0


def oom_kills(guest):
    return int(re.search(r"oom_kill (\d+)", guest.read("/proc/vmstat"))[1])


def exhaust_memory(guest, name):
    """Returns when the kernel has had to kill the pod."""
    before, manifest = oom_kills(guest), pods.manifest(name, command=EXHAUST)
    guest.submit_pod({**manifest, "spec": {**manifest["spec"], "restartPolicy": "Never"}})
    wait_until(lambda: oom_kills(guest) > before, "memory to run out", timeout=120)
    print(name, guest.run(f"grep . {SLICE}/memory.min {SLICE}/memory.current; dmesg | grep oom-kill:").stdout)


@pytest.fixture(scope="module")
def _daemon_with_pages(guest):
    """Huge pages take most of the memory in an instant, where an emulated pod would need minutes."""
    guest.write("/usr/local/bin/keep-pages.py", KEEP_PAGES)
    guest.run("sync; echo 1 >/proc/sys/vm/drop_caches; echo 1200 >/proc/sys/vm/nr_hugepages")
    guest.run("systemd-run --unit=pages python3 /usr/local/bin/keep-pages.py")
    wait_until(lambda: resident_mi(guest) == PAGES_MI, "the daemon to read its pages", timeout=60)


def test_busy_daemons_are_not_confined_to_too_few_cpus_without_consent(guest, guarded):
    with three_busy_threads(guest):
        before = guest.fingerprint()

        run = guarded.run("converge", {**ROOMY, "coresplit_platform_cores": 1})

        after = guest.fingerprint()
    print(run.output)
    assert re.search(r"needs platform_overload.*Busiest: hog\.service", failure(run))
    assert after.changes_since(before) == {}


def test_an_ordinary_host_needs_only_the_default_consent(guest, guarded):
    guarded.run("converge", {**ROOMY, "coresplit_protect_platform_memory": True}).succeeded()

    assert set(guest.witness().daemon_cpus.values()) == {"0-3"}
    assert guest.run(f"cd {SLICE}; cat memory.min memory.high memory.max").stdout.split() == [
        str(1 << 30),
        "max",
        "max",
    ]


def test_a_platform_that_shrinks_is_judged_by_cpus_and_by_memory(guest, guarded):
    with three_busy_threads(guest):
        steps = guarded.module("cpu_split_info", {"platform_cores": 1, "platform_memory": "16Mi"})["steps"]

    overload = {step["stage"]: " ".join(step["overload"]) for step in steps if "platform_overload" in step["needs"]}
    print(overload)
    assert "Busiest: hog.service" in overload["daemons"]
    assert "kubelet.service" in overload["kubelet"]


@pytest.mark.usefixtures("_daemon_with_pages")
def test_a_protected_daemons_pages_stay_resident(guest):
    exhaust_memory(guest, "first")

    assert resident_mi(guest) == PAGES_MI


@pytest.mark.usefixtures("_daemon_with_pages")
def test_they_stay_where_a_second_mount_has_ended_recursive_protection(guest, guarded):
    guest.run("mount -t cgroup2 none /mnt && umount /mnt")
    assert "memory_recursiveprot" not in guest.read("/proc/mounts")
    step = {"concern": "protection", "stage": "protect-memory", "args": {"shares": {"system.slice": 1 << 30}}}

    assert not guarded.module("cpu_split_state", {"step": step})["failed"]
    guest.run("systemctl daemon-reload")
    exhaust_memory(guest, "second")

    assert resident_mi(guest) == PAGES_MI


@pytest.mark.usefixtures("_daemon_with_pages")
def test_without_protection_they_are_reclaimed(guest, guarded):
    guarded.run("converge", {"coresplit_protect_platform_memory": False}, arguments=["--tags", "daemons"]).succeeded()
    still_protected = guest.run(f"grep -rv --include=memory.min ^0$ {SLICE}", check=False).stdout
    assert resident_mi(guest) == PAGES_MI

    exhaust_memory(guest, "third")

    print("resident:", resident_mi(guest))
    assert still_protected == ""
    assert guest.run("systemctl is-active pages").stdout.strip() == "active"
    assert resident_mi(guest) < PAGES_MI // 2

import errno
import json
import os
import shutil
import subprocess

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.irqs import bans
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.irqs import module as irq
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs import irqbalance
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.kernel import read_interrupts
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.model import (
    DEFAULT_MASK,
    WORKQUEUE_MASK,
    WRITEBACK_MASK,
)
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_topology
from hypothesis import given
from hypothesis import strategies as st
from support.trees import FakeMachine

DEBIAN, RHEL = "/etc/default/irqbalance", "/etc/sysconfig/irqbalance"
MEMBERS = "/sys/fs/cgroup/system.slice/irqbalance.service/cgroup.procs"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
SHIPPED = "# Banned CPUs\r\n#IRQBALANCE_BANNED_CPUS=\nIRQBALANCE_ARGS='--deepestcache=2'"
RESTART = ["systemctl", "try-restart", "irqbalance.service"]
PLATFORM = {"cpus": "0-1", "devices": [], "workqueues": True}


class Kernel(FakeMachine):
    """Notes each write to a mask among its commands, and can refuse it."""

    def __init__(self, tree):
        super().__init__(tree.root)
        self.errors = {}  # By path: an errno, or None to accept the write and drop it.

    def set_value(self, path, value):
        if path.startswith(("/proc", "/sys")):
            self.commands.append(path)
        if path not in self.errors:
            super().set_value(path, value)
        elif self.errors[path]:
            raise OSError(self.errors[path], os.strerror(self.errors[path]))


def path_of(number):
    return f"/proc/irq/{number}/smp_affinity_list"


def add_irq(tree, number, device, cpus):
    tree.write(path_of(number), f"{cpus}\n").path(f"/proc/irq/{number}/{device}").mkdir()


@pytest.fixture
def kernel(tree):
    tree.cpus().write(BOOT_ID, "first").write(DEBIAN, SHIPPED).write(MEMBERS, "500\n")
    for path in (DEFAULT_MASK, WORKQUEUE_MASK, WRITEBACK_MASK):
        tree.write(path, "ff\n")
    for each in [(4, "ttyS0", "1"), (24, "eth0-rx", "0-7"), (25, "eth0-tx", "5"), (36, "nvme0q3", "4-5")]:
        add_irq(tree, *each)
    tree.path(path_of(36)).chmod(0o444)
    return Kernel(tree)


def observed(machine):
    return Host("", read_topology(machine), interrupts=read_interrupts(machine))


def run(machine, params, check_mode=False):
    session = Session(machine, check_mode=check_mode)
    try:
        return session, irq.run(session, params)
    finally:
        session.unlock()


def undo(machine, check_mode=False):
    session = Session(machine, check_mode=check_mode)
    session.recording = False
    irq.undo(session, observed(machine), record.load(machine))
    return session


def masks(machine, *numbers):
    return [machine.value(path_of(number)) for number in numbers]


def answer(tree, number):
    """What the real script tells irqbalance, with the tree for its /proc and /sys."""
    text = tree.read(bans.POLICY).replace("ban /", f"ban {tree.root}/")
    assert os.access(tree.path(bans.POLICY), os.X_OK)
    return subprocess.run(["sh", "-c", text, "", "/sys", str(number)], capture_output=True, check=True).stdout


def banned(tree):
    numbers = sorted(int(each.name) for each in tree.path("/proc/irq").iterdir() if each.name.isdecimal())
    return [number for number in numbers if answer(tree, number) == b"ban=true\n"]


def settings_of(tree):
    return {path: data for path, data in tree.snapshot().items() if not path.startswith(("/var", "/run"))}


def test_irqbalance_goes_first_and_a_second_run_does_nothing(tree, kernel):
    before, planned = tree.snapshot(), irq.decide(kernel, observed(kernel), PLATFORM).changes
    check, predicted = run(kernel, PLATFORM, check_mode=True)
    assert (tree.snapshot(), kernel.commands) == (before, [])
    session, result = run(kernel, PLATFORM)
    assert planned == check.changes == session.changes
    unmovable = [{"irq": 36, "devices": ["nvme0q3"], "cpus": "4-5", "reason": "immovable"}]
    assert result == predicted == {"moved": [24, 25], "unmovable": unmovable}
    assert kernel.commands == [RESTART, DEFAULT_MASK, WORKQUEUE_MASK, WRITEBACK_MASK, path_of(24), path_of(25)]
    assert masks(kernel, 4, 24, 25, 36) == ["1", "0-1", "0-1", "4-5"]
    assert {kernel.value(path) for path in (DEFAULT_MASK, WORKQUEUE_MASK, WRITEBACK_MASK)} == {"3"}
    values = irqbalance.envfile.parse(tree.read(DEBIAN), DEBIAN)
    assert (values["IRQBALANCE_BANNED_CPULIST"], values["IRQBALANCE_BANNED_CPUS"]) == ("2-7", "fc")

    tree.write(path_of(24), "0\n")  # As irqbalance will.
    kernel.commands.clear()
    assert (run(kernel, PLATFORM)[0].changes, kernel.commands) == ([], [])


def test_a_stopped_irqbalance_is_configured_and_not_started(tree, kernel):
    tree.path(DEBIAN).unlink()
    tree.write(RHEL, "IRQBALANCE_BANNED_CPUS=00000001\n").write(MEMBERS)
    run(kernel, PLATFORM)
    assert RESTART not in kernel.commands
    assert read_interrupts(kernel).irqbalance.banned == CpuSet.parse("2-7")
    assert not kernel.exists(DEBIAN)


@pytest.mark.parametrize("installed", [False, True])
def test_a_missing_file_is_made_only_for_an_installed_irqbalance(tree, kernel, installed):
    tree.path(DEBIAN).unlink()
    tree.write(MEMBERS).write(f"/usr/lib/systemd/system/{'irqbalance' if installed else 'other'}.service")
    run(kernel, PLATFORM)
    assert kernel.exists(DEBIAN) == installed
    undo(kernel)
    assert not kernel.exists(DEBIAN)


def test_a_failed_restart_changes_nothing(tree, kernel):
    def respond(command):
        if command == RESTART:
            raise Failure("Job failed.")

    before, kernel.respond = settings_of(tree), respond
    with pytest.raises(Failure, match="irqbalance did not restart"):
        run(kernel, PLATFORM)
    assert (settings_of(tree), record.load(kernel).originals) == (before, {})


@pytest.mark.parametrize(
    ("error", "reason", "tried_elsewhere"),
    [
        (errno.EIO, "immovable", False),
        (errno.EPERM, "immovable", False),
        (errno.ENOSPC, "no_vectors", True),
        (None, "not_kept", True),
    ],
)
def test_a_refusal_is_no_change_and_does_not_stay_pending(kernel, error, reason, tried_elsewhere):
    kernel.errors[path_of(25)] = error
    session, result = run(kernel, PLATFORM)
    assert (result["moved"], result["unmovable"][0]["reason"]) == ([24], reason)
    assert path_of(25) not in [each.target for each in (*session.changes, *record.load(kernel).originals.values())]
    assert any("vectors" in warning for warning in session.warnings) == (reason == "no_vectors")
    assert irq.decide(kernel, observed(kernel), PLATFORM).changes == []
    assert run(kernel, PLATFORM, check_mode=True)[1]["unmovable"] == result["unmovable"]
    assert (25 in run(kernel, {"cpus": "0-3"}, check_mode=True)[1]["moved"]) == tried_elsewhere


def test_a_busy_irq_is_tried_again_by_the_next_run(kernel):
    kernel.errors[path_of(25)] = errno.EBUSY
    assert run(kernel, PLATFORM)[1]["unmovable"][0]["reason"] == "busy"
    kernel.errors.clear()
    assert run(kernel, PLATFORM)[1]["moved"] == [25]


def test_devices_get_their_own_cpus_and_irqbalance_leaves_them(tree, kernel):
    devices = [{"name": "eth0-tx", "cpus": 6}, {"name": "eth0*", "cpus": "2-3"}, {"name": "ib0", "cpus": 7}]
    params = {**PLATFORM, "devices": devices, "workqueues": False}
    session, _ = run(kernel, params)
    assert (masks(kernel, 24, 25), kernel.value(WORKQUEUE_MASK)) == (["2-3", "6"], "ff")
    assert f"--deepestcache=2 --policyscript={bans.POLICY}" in tree.read(DEBIAN)
    assert banned(tree) == [24, 25]
    assert session.warnings == ['Device "ib0" has no IRQ. See /proc/interrupts for the names.']
    assert not run(kernel, params)[0].changes


@pytest.mark.parametrize("device", ["0000:00:02.0", "0000:00:02.0/virtio0"])
def test_an_interface_alone_steers_only_its_irqs(tree, kernel, device):
    tree.write("/sys/devices/0000:00:02.0/msi_irqs/25").write("/sys/devices/0000:00:02.0/virtio0/features")
    tree.write("/sys/class/net/ens2/mtu").path("/sys/class/net/ens2/device").symlink_to(f"../../../devices/{device}")
    run(kernel, {"devices": [{"name": "ens2", "cpus": "7"}]})
    assert kernel.commands == [RESTART, path_of(25)]
    assert read_interrupts(kernel).irqbalance.banned is None


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "Neither cpus nor devices"),
        ({"cpus": "8"}, "offline or absent"),
        ({"cpus": "0", "devices": [{"name": "eth0*", "cpus": ""}]}, 'device "eth0.*is empty'),
    ],
)
def test_refusals_write_nothing(tree, kernel, params, message):
    before = tree.snapshot()
    with pytest.raises(Refusal, match=message):
        run(kernel, params)
    assert tree.snapshot() == before


def test_a_tree_without_irqs_is_unknown(tree):
    assert read_interrupts(tree.machine()) is None


def test_undo_restores_every_byte_and_mask(tree, kernel):
    before, kernel.errors[path_of(25)] = settings_of(tree), errno.EIO
    run(kernel, PLATFORM)
    run(kernel, {"cpus": "1-2", "devices": [{"name": "24", "cpus": "6-7"}]})
    tree.write(path_of(24), "7\n")
    kernel.commands.clear()
    predicted, session = undo(kernel, check_mode=True), undo(kernel)
    assert (predicted.changes, session.warnings, kernel.commands[0]) == (session.changes, [], RESTART)
    assert settings_of(tree) == before
    assert not read_interrupts(kernel).refused
    assert not undo(kernel).changes


def test_undo_keeps_what_someone_else_has_changed(tree, kernel):
    run(kernel, {**PLATFORM, "devices": [{"name": "24", "cpus": "6"}]})
    edited = tree.read(DEBIAN).replace("--policyscript", "--banirq=9 --policyscript").replace("2-7", "3-7")
    tree.write(DEBIAN, edited + "\nIRQBALANCE_ONESHOT=1\n").write(path_of(25), "3\n")
    file_warning, mask_warning = undo(kernel).warnings
    assert irqbalance.envfile.parse(tree.read(DEBIAN), DEBIAN) == {
        "IRQBALANCE_ARGS": "--deepestcache=2 --banirq=9",
        "IRQBALANCE_BANNED_CPULIST": "3-7",
        "IRQBALANCE_ONESHOT": "1",
    }
    assert "except IRQBALANCE_BANNED_CPULIST" in file_warning
    assert path_of(25) in mask_warning
    assert masks(kernel, 24, 25) == ["0-7", "3"]


def test_undo_widens_an_irq_that_took_our_default(tree, kernel):
    run(kernel, PLATFORM)
    add_irq(tree, 40, "eth1", "0-1")
    undo(kernel)
    assert masks(kernel, 4, 40) == ["1", "0-7"]


def test_undo_after_a_reboot_restores_only_the_file(tree, kernel):
    run(kernel, PLATFORM)
    tree.write(BOOT_ID, "second")
    assert [change.target for change in undo(kernel).changes] == [DEBIAN]


@given(st.sets(st.integers(0, 99)), st.sampled_from(["", SHIPPED, "IRQBALANCE_BANNED_CPULIST=-\n"]))
def test_banned_cpus_round_trip(ids, text):
    cpus, online = CpuSet(ids), CpuSet(range(100))
    edited = irqbalance.ban_cpus(text, cpus, online, DEBIAN)
    assert (irqbalance.banned_cpus(edited, DEBIAN) or CpuSet()) == cpus
    assert irqbalance.ban_cpus(edited, cpus, online, DEBIAN) == edited


def test_a_ban_follows_its_device_to_another_number(tree, kernel):
    function = "/sys/bus/pci/devices/0000:3b:00.0"
    add_irq(tree, 50, "mlx5_comp0", "0-7")
    tree.write(f"{function}/msi_irqs/50").write("/sys/class/net/ens2/mtu")
    tree.path("/sys/class/net/ens2/device").symlink_to(f"../../../..{function}")
    run(kernel, {"devices": [{"name": "ens2", "cpus": "7"}]})
    run(kernel, {"devices": [{"name": "24", "cpus": "6"}]})
    assert banned(tree) == [24, 50]

    for old, new in ((24, 60), (25, 24), (50, 61)):
        shutil.move(tree.path(f"/proc/irq/{old}"), tree.path(f"/proc/irq/{new}"))
    tree.path(f"{function}/msi_irqs/50").rename(tree.path(f"{function}/msi_irqs/61"))
    assert banned(tree) == [60, 61]


def test_a_devices_name_stays_text_in_the_script(tree, kernel):
    add_irq(tree, 50, "it's $(echo x); a *name", "0-7")
    run(kernel, {"devices": [{"name": "50", "cpus": "7"}]})
    assert banned(tree) == [50]


@pytest.mark.parametrize("given", ["", "/10-theirs"], ids=["folder", "script"])
def test_the_policy_that_was_there_still_answers_for_other_irqs(tree, kernel, given):
    tree.write("/etc/policies/10-theirs", '#!/bin/sh\necho "numa_node=$2"\n').path("/etc/policies/10-theirs").chmod(
        0o755
    )
    before = f"IRQBALANCE_ARGS='-l {tree.path('/etc/policies')}{given}'\n"
    tree.write(DEBIAN, before)
    run(kernel, {"devices": [{"name": "eth0-rx", "cpus": "7"}]})
    assert (answer(tree, 24), answer(tree, 25)) == (b"ban=true\n", b"numa_node=25\n")
    undo(kernel)
    assert (tree.read(DEBIAN), kernel.exists(bans.POLICY)) == (before, False)


@pytest.fixture
def banned_by_number(tree, kernel):
    """As release 1.0.0 left a host, where IRQ 9's ban is the operator's own."""
    before, after = "IRQBALANCE_ARGS=--banirq=9\n", 'IRQBALANCE_ARGS="--banirq=9 --banirq=24"\n'
    originals = [
        {"kind": "file", "target": DEBIAN, "original": before, "ours": after, "boot": ""},
        {"kind": "irq", "target": path_of(24), "original": "0-7", "ours": "6", "boot": "first"},
    ]
    tree.write(DEBIAN, after).write(path_of(24), "6\n")
    tree.write(record.PATH, json.dumps({"version": 1, "applied": None, "previous": None, "originals": originals}))
    return before


@pytest.mark.parametrize(("boot", "expected"), [("first", [24, 25]), ("second", [25])])
def test_an_older_ban_by_number_is_named_or_dropped(tree, kernel, banned_by_number, boot, expected):
    tree.write(BOOT_ID, boot)
    run(kernel, {"devices": [{"name": "eth0-tx", "cpus": "7"}]})
    assert (irqbalance.banned_irqs(tree.read(DEBIAN), DEBIAN), banned(tree)) == ({9}, expected)
    undo(kernel)
    assert tree.read(DEBIAN) == banned_by_number


@pytest.mark.parametrize("since", ["", "IRQBALANCE_ONESHOT=1\n"])
def test_an_older_ban_by_number_is_undone(tree, kernel, banned_by_number, since):
    tree.write(DEBIAN, tree.read(DEBIAN).replace("=9", "=9 --debug" if since else "=9") + since)
    undo(kernel)
    assert (irqbalance.banned_irqs(tree.read(DEBIAN), DEBIAN), masks(kernel, 24)) == ({9}, ["0-7"])


@pytest.mark.parametrize(
    ("isolated", "nohz_full", "text", "avoids"),
    [
        ("", "(null)", "", ""),
        ("2-3", "4-7", "", "2-7"),
        ("", "2-7", "IRQBALANCE_BANNED_CPULIST=7\n", "7"),
        ("", "2-7", "IRQBALANCE_BANNED_CPULIST=\n", ""),
    ],
)
def test_irqbalance_avoids_isolated_cpus_until_it_is_told_otherwise(tree, kernel, isolated, nohz_full, text, avoids):
    tree.write("/sys/devices/system/cpu/isolated", isolated).write("/sys/devices/system/cpu/nohz_full", nohz_full)
    tree.write(DEBIAN, text)
    assert str(read_interrupts(kernel).irqbalance.avoids) == avoids
    assert (DEBIAN in [change.target for change in irq.decide(kernel, observed(kernel), PLATFORM).changes]) == (
        avoids != "2-7"
    )


def test_undo_with_cpus_offline_gives_them_back_too(tree, kernel):
    run(kernel, PLATFORM)
    tree.write("/sys/devices/system/cpu/online", "0-5\n").write(path_of(24), "0-5\n")
    assert undo(kernel).warnings == []
    assert (masks(kernel, 24), kernel.value(DEFAULT_MASK)) == (["0-7"], "ff")


def test_workqueues_that_are_left_out_stay(kernel):
    run(kernel, {"cpus": "0-1"})
    assert [kernel.value(path) for path in (WORKQUEUE_MASK, WRITEBACK_MASK)] == ["ff", "ff"]


def test_devices_that_are_left_out_keep_their_cpus(kernel):
    run(kernel, {"cpus": "0-1", "devices": [{"name": "eth0-rx", "cpus": [6]}]})
    run(kernel, {"cpus": "2-3"})
    assert masks(kernel, 24, 25) == ["6", "2-3"]
    run(kernel, {"cpus": "2-3", "devices": []})
    run(kernel, {"cpus": "0-1"})
    assert masks(kernel, 24, 25) == ["0-1", "0-1"]


def test_the_devices_of_a_recorded_declaration_keep_theirs_too(kernel):
    applied = Applied({"irq_devices": {"eth0-tx": "5"}}, {}, CpuSet.parse("0-7"))
    record.save(kernel, record.Record(applied=applied, kept={"irqs": applied}))
    run(kernel, {"cpus": "0-1"})
    assert masks(kernel, 24, 25) == ["0-1", "5"]

"""Each fault ends with a stable kubelet, on wholly old or wholly new settings. The tests run in file order."""

import pytest
from lab import faults
from lab.waiting import wait_until
from support.guests import assert_allocatable, failure

RECORD = "/var/lib/coresplit/state.json"
CHECKPOINT = "/var/lib/kubelet/cpu_manager_state"
SYSTEMCTL = "/usr/local/bin/systemctl"


def declaration(memory_mi, cores=1):
    return {
        "coresplit_manage": ["kubelet"],
        "coresplit_platform_cores": cores,
        "coresplit_platform_memory": f"{memory_mi}Mi",
    }


@pytest.fixture(scope="module")
def container_pids(guest):
    return guest.witness().container_pids


@pytest.fixture
def assert_settled(guest, container_pids):
    """The file, the process and the Node agree on a reservation, and the kubelet stays up."""

    def check(memory_mi):
        kubelet = guest.witness().kubelet
        assert_allocatable(guest, 6, (memory_mi + 100) * 1024)
        for text in (guest.read(faults.KUBELET_DEFAULTS), guest.read(f"/proc/{kubelet.pid}/cmdline")):
            assert "--reserved-cpus=0-1" in text
            assert f"memory={memory_mi}Mi" in text
        assert guest.run("curl --silent http://127.0.0.1:10248/healthz").stdout == "ok"
        seen = guest.witness()
        assert (seen.kubelet, seen.container_pids) == (kubelet, container_pids)

    return check


def before_restart(guest, script):
    """Run a script, once, between the module's write and its restart of the kubelet."""
    wrapper = (
        f'#!/bin/sh\ncase "$*" in restart*kubelet*) rm {SYSTEMCTL}; {script} ;; esac\nexec /usr/bin/systemctl "$@"\n'
    )
    guest.write(SYSTEMCTL, wrapper, mode=0o755)


def hold_restart(guest):
    """Stop a change at that point, until /run/go exists."""
    before_restart(guest, "until [ -e /run/go ]; do sleep 0.5; done; rm /run/go")


def wait_for_hold(guest):
    wait_until(lambda: not guest.host.file(SYSTEMCTL).exists, "the change to reach its restart", interval=1)


def test_a_corrupt_checkpoint_is_cleared(guest, controller, assert_settled):
    guest.write(CHECKPOINT, '{"policyName":"none","defaultCpuS')

    run = controller.run("converge", declaration(300)).succeeded()

    assert run.results("kubelet_reserved")[0]["cleared_checkpoints"] == [CHECKPOINT]
    assert_settled(300)


def test_a_kubelet_that_rejects_the_settings_is_rolled_back(guest, controller, assert_settled):
    faults.reject_reserved_cpus(guest, "0-3")
    before = guest.fingerprint()

    message = failure(controller.run("converge", declaration(310, cores=2)))

    assert "rolled back, and the kubelet is stable on its old settings" in message
    assert "maxPods" in message
    guest.wait_for_boot_service()
    assert guest.fingerprint().changes_since(before, ignore=("mtime:", "kubelet:", "file:/run/")) == {}
    assert_settled(300)


def test_a_change_completes_when_ssh_is_cut_and_the_controller_killed(guest, controller, assert_settled):
    old = guest.witness().kubelet
    job = controller.start("converge", declaration(320))
    stopped = f"while [ -d /proc/{old.pid} ]; do sleep 0.3; done"
    guest.run(stopped)

    guest.ssh.disconnect()
    job.kill()

    guest.run("flock /run/coresplit/lock true")
    assert not guest.host.file("/var/lib/coresplit/kubelet-journal.json").exists
    assert_settled(320)


def test_a_change_completes_when_the_module_is_killed_between_write_and_restart(guest, controller, assert_settled):
    before_restart(guest, "pkill --signal KILL --exact python3")

    assert controller.run("converge", declaration(325)).rc != 0
    guest.run("flock /run/coresplit/lock true")

    assert_settled(325)


def test_the_next_run_recovers_when_the_process_that_it_hands_over_to_is_killed_too(guest, controller, assert_settled):
    before_restart(guest, "kill -KILL $PPID; exit")

    message = failure(controller.run("converge", declaration(330)))

    assert "Run again: that recovers the change" in message
    assert "memory=330Mi" in guest.read(faults.KUBELET_DEFAULTS)
    controller.run("converge", declaration(330)).succeeded()
    assert_settled(330)


def test_a_second_run_is_refused_while_the_first_holds_the_host(guest, controller, assert_settled):
    hold_restart(guest)
    first = controller.start("converge", declaration(340))
    wait_for_hold(guest)

    second = controller.run("converge", declaration(350))
    guest.run("touch /run/go")

    assert "Another run" in failure(second)
    first.wait().succeeded()
    assert_settled(340)


@pytest.mark.parametrize("folder", ["/etc/default", "/var/lib/coresplit"])
def test_a_full_disk_changes_nothing(guest, controller, assert_settled, folder):
    guest.run(
        f"mount -t tmpfs -o size=2m,mode=755 full /mnt && cp -a {folder}/. /mnt && ! cat /dev/zero > /mnt/filler && "
        f"mount --bind /mnt {folder} && umount /mnt"
    )
    before = guest.fingerprint()

    message = failure(controller.run("converge", declaration(360)))

    changes = guest.fingerprint().changes_since(before, ignore=(f"mtime:{RECORD}",))
    guest.run(f"umount {folder}")
    assert "No space left on device. Free some space" in message
    assert changes == {}
    assert_settled(340)


def test_a_corrupt_state_record_is_refused_and_left_alone(guest, controller, assert_settled):
    guest.run(f"truncate --size 100 {RECORD}")
    before = guest.fingerprint()

    message = failure(controller.run("converge", declaration(370)))

    assert f"{RECORD} is corrupt" in message
    assert guest.fingerprint().changes_since(before) == {}
    assert_settled(340)


def test_quota_turned_off_in_a_file_without_a_restart_is_put_in_force(guest, controller):
    guest.run(f"rm {RECORD}")
    guest.create_pod("before", limits={"cpu": "100m"})
    guest.write(faults.KUBELET_CONFIG, guest.read(faults.KUBELET_CONFIG) + "cpuCFSQuota: false\n")

    assert controller.module("kubelet_reserved", {"cpu_cfs_quota": False})["restarted"]

    guest.create_pod("after", limits={"cpu": "100m"})
    seen = guest.witness().pods
    assert (seen["before"].quotas, seen["after"].quotas) == ((10_000, 10_000), (None, None))

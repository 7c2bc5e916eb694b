"""Each way in which a traced run can end early."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lab.waiting import wait_until

SETUP = "tickless"
TRACE = {"isolated_cpus": "6-7", "trace": True, "allow": ["tracing"]}
INSTANCES = "/sys/kernel/tracing/instances"
# Found by its remover's scope. Opening a file of an abandoned instance could keep that from being removed.
RECORDING = f"""cd /sys/fs/cgroup/system.slice/coresplit-trace-*.scope && name=${{PWD##*/}} && name=${{name%.scope}} &&
    cd {INSTANCES}/$name && grep -q 1 events/sched/sched_switch/enable && grep -q 1 tracing_on && echo ${{name##*-}}"""


@contextmanager
def tracing(guest, controller):
    """Gives the module's PID. The block is to end the run, long before its time is up."""
    with ThreadPoolExecutor() as pool:
        pool.submit(controller.module, "cpu_usage_info", {"seconds": 120, **TRACE})
        yield int(wait_until(lambda: guest.run(RECORDING, check=False).stdout, "the trace", timeout=60))


def wait_for_removal(guest):
    wait_until(lambda: not guest.run(f"ls {INSTANCES}").stdout, "the instance to go", timeout=20)


def test_recording_stops_when_the_remover_is_killed_too(guest, controller):
    with tracing(guest, controller) as pid:
        remover = guest.read(f"/sys/fs/cgroup/system.slice/coresplit-trace-{pid}.scope/cgroup.procs").strip()
        guest.run(f"kill -KILL {remover} {pid}")

    assert guest.read(f"{INSTANCES}/coresplit-trace-{pid}/tracing_on") == "0\n"


def test_the_instance_goes_when_the_module_is_killed_and_so_does_an_abandoned_one(guest, controller):
    with tracing(guest, controller) as pid:
        assert guest.read("/sys/kernel/tracing/set_event") == ""
        guest.run(f"kill -KILL {pid}")

    wait_for_removal(guest)


def test_the_instance_goes_when_the_connection_closes(guest, controller):
    with tracing(guest, controller):
        guest.ssh.disconnect()

    wait_for_removal(guest)


def test_a_host_without_tracing_is_refused(guest, controller):
    guest.run("umount --recursive --lazy /sys/kernel/tracing /sys/kernel/debug")

    result = controller.module("cpu_usage_info", {"seconds": 1, **TRACE})

    assert result["failed"]
    assert "mount -t tracefs" in result["msg"]

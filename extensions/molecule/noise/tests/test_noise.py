"""Six culprits at once: platform 0-1, vswitch 2-3, one exclusive CPU, and the tickless isolated CPUs 6 and 7."""

import json

import pytest
from lab import noise, pools

SETUP = "tickless"
DECLARATION = {
    **pools.DECLARATION,
    "coresplit_vswitch_cpus": "2-3",
    "coresplit_isolated_pods": {"ran/du-0": "6", "ran/du-1": "7"},
    "coresplit_cpu_manager_policy": "static",
    "coresplit_allow": ["kubelet_restart", "pod_disruption", "platform_overload"],
}
TRACE = {"trace": True, "allow": ["tracing"]}
INSTANCES = "/sys/kernel/tracing/instances"
RANDOM_SOURCE = "virtio1-input"
UNITS = "stray.service prober.service reader.service job.timer"
SEEN_BY_COUNTERS = {
    (3, "task", "stray.service"),
    (7, "pod", "shop/web"),
    (2, "irq", RANDOM_SOURCE),
    (6, "tick", "ran/du-0"),
}


def measure(controller, seconds, **options):
    result = controller.module("cpu_usage_info", {"seconds": seconds, **options})
    assert not result["failed"], result
    print(*result["dedicated_cpus"], *result["disturbances"], *result["unchecked"], sep="\n")
    return result


def named(result):
    return {(each["cpu"], each["kind"], each["owner"]) for each in result["disturbances"]}


def move_irq(guest, cpus):
    guest.run(f"echo {cpus} > $(dirname /proc/irq/*/{RANDOM_SOURCE})/smp_affinity_list")


def move_pod(guest, name, cpus):
    unit = guest.witness().pods[name].cgroup.rpartition("/")[2]
    guest.run(f"systemctl set-property --runtime {unit} AllowedCPUs={cpus}")


@pytest.fixture(scope="module")
def exclusive_cpu(guest, controller):
    pools.submit(guest, "ran/du-0", "guaranteed", pools.stopped_workers(1))
    pools.submit(guest, "ran/du-1")
    pools.submit(guest, "shop/web", command=("sh", "-c", "echo done; while :; do sleep 1; done"))
    guest.run("systemctl start ovs-vswitchd; modprobe -a msr virtio_rng")
    pools.reports(guest, ["du-0", "du-1", "web"])
    controller.run("converge", DECLARATION).succeeded()
    guest.wait_for_boot_service()
    guest.run(f"systemctl stop {pools.WATCHER}")  # It would mend what is planted.
    (containers,) = json.loads(guest.read("/var/lib/kubelet/cpu_manager_state"))["entries"].values()
    return int(containers["main"])


@pytest.fixture(scope="module")
def culprits(guest, exclusive_cpu):
    noise.add_service(guest, "stray", noise.WAKE_OFTEN, cpu=3)
    noise.add_service(guest, "prober", noise.read_often("/dev/cpu/6/msr", 8, offset=0x10))
    noise.add_service(guest, "reader", "sh -c 'while head -c 256 /dev/hwrng >/dev/null; do sleep 1; done'")
    noise.add_timer_job(guest, "job", exclusive_cpu)
    guest.run(f"systemctl daemon-reload && systemctl start {UNITS}")
    move_irq(guest, 2)
    move_pod(guest, "web", 7)
    return SEEN_BY_COUNTERS | {(6, "ipi", "prober.service"), (exclusive_cpu, "task", "job.service")}


def test_counters_name_what_lasts(guest, controller, culprits, exclusive_cpu):
    with pools.working(guest, "du-0"):
        result = measure(controller, 6)

    assert named(result) >= SEEN_BY_COUNTERS
    assert {each["cpu"]: (each["function"], each["owner"]) for each in result["dedicated_cpus"]} == {
        2: ("vswitch", "ovs-vswitchd.service"),
        3: ("vswitch", None),
        exclusive_cpu: ("exclusive", "controller-0/guaranteed"),
        6: ("isolated", "ran/du-0"),
        7: ("isolated", "ran/du-1"),
    }
    (tick,) = (each for each in result["disturbances"] if each["owner"] == "ran/du-0")
    assert "CFS quota of 200m" in tick["detail"]
    assert any(line.startswith("noise-short-lived-tasks") for line in result["unchecked"])


def test_a_trace_names_the_rest(guest, controller, culprits):
    with pools.working(guest, "du-0"):
        result = measure(controller, 6, **TRACE)

    owners = {owner for _cpu, _kind, owner in culprits}
    assert named(result) >= culprits
    assert {(cpu, owner) for cpu, kind, owner in named(result) if owner in owners and kind != "ipi"} == {
        (cpu, owner) for cpu, kind, owner in culprits if kind != "ipi"
    }
    assert not {owner for _cpu, _kind, owner in named(result)} & {"sleep", "true"}  # Their pod and unit are named.
    assert guest.run(f"ls {INSTANCES}").stdout == ""


def test_none_is_named_once_it_is_gone(guest, controller, culprits):
    move_irq(guest, "0-1")
    move_pod(guest, "web", "0-1")
    guest.run("systemctl stop stray.service prober.service job.timer job.service")
    pod = guest.witness().pods["du-0"].cgroup
    guest.run(f"for file in $(find /sys/fs/cgroup{pod} -name cpu.max); do echo max > $file; done")
    guest.run("head -c 256 /dev/hwrng >/dev/null")  # An IRQ moves when it next fires.

    with pools.working(guest, "du-0"):
        results = [measure(controller, 4), measure(controller, 4, **TRACE)]

    for result in results:
        assert not {owner for _cpu, _kind, owner in named(result)} & {owner for _cpu, _kind, owner in culprits}
        assert (6, "tick") not in {(cpu, kind) for cpu, kind, _owner in named(result)}

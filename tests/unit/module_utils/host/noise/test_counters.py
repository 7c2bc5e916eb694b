import shutil

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import PF_KTHREAD, PF_NO_SETAFFINITY
from support.noise import write_turns

STRAY = "/system.slice/stray.service"
NIC_QUEUE = ("41", "PCI-MSIX-0000:17:00.0    1-edge      eth1-TxRx-0")


def test_the_owners_own_threads_are_no_disturbance(host):
    host.process(61, "helper", "6", host.du.cgroups["main"])

    def meanwhile():
        host.ran(20, 21, run_ms=9000)
        host.ran(40, run_ms=9000)
        host.ran(60, run_ms=8000, wait_ms=5, turns=3)
        host.ran(61, run_ms=5, wait_ms=2, turns=3)

    heard = host.measure(meanwhile)

    assert heard.found == {}
    assert {cpu: (each["function"], each["owner"]) for cpu, each in heard.cpus.items()} == {
        2: ("vswitch", "ovs-vswitchd.service"),
        3: ("vswitch", None),
        4: ("exclusive", "db/alone"),
        6: ("isolated", "ran/du-0"),
        7: ("isolated", "ran/du-1"),
    }
    assert (heard.cpus[6]["owner_wait_ms"], heard.cpus[6]["other_tasks"], heard.unchecked) == (7, 0, {})


@pytest.mark.parametrize("host", ["v2", "v1"], indirect=True)
def test_intruders_are_named_worst_first(host):
    host.process(100, "agent", "3", STRAY)
    host.process(101, "sleeper", "3", "/system.slice/asleep.service")
    host.process(102, "kworker/2:1-events", "2", parent=2, flags=PF_KTHREAD | PF_NO_SETAFFINITY)
    host.process(103, "elsewhere", "0-7", "/system.slice/floating.service")
    host.ran(100, run_ms=5000, turns=1000)
    host.ran(101, run_ms=5000, turns=1000)

    def meanwhile():
        host.ran(100, run_ms=5020, turns=1040)
        host.ran(102, run_ms=1, turns=2)
        host.ran(103, run_ms=9000, turns=9, cpu=5)
        host.pod(104, "shop/web", "0-7")
        host.ran(104, run_ms=300, turns=7, cpu=4)

    found = host.measure(meanwhile).found

    assert [(*key, each["count"], each["time_ms"]) for key, each in found.items()] == [
        (4, "pod", "shop/web", 7, 300),
        (3, "task", "stray.service", 40, 20),
        (2, "kernel_thread", "kworker/2:1", 2, 1),
    ]
    assert "add stray.service to coresplit_exempt_units" in found[3, "task", "stray.service"]["fix"]


@pytest.mark.parametrize("quiet", [False, True])
def test_a_quiet_kernel_is_advised_only_until_it_is_declared(host, quiet):
    host.process(102, "kworker/2:1-events", "2", parent=2, flags=PF_KTHREAD | PF_NO_SETAFFINITY)

    (found,) = host.measure(lambda: host.ran(102, run_ms=1, turns=2), quiet_kernel=quiet).found.values()

    assert ("coresplit_quiet_kernel" in found["fix"], "coresplit_boot_isolation" in found["fix"]) == (not quiet, True)


def test_of_two_pods_in_one_pool_the_less_busy_is_named(host):
    host.process(70, "server", "6", host.tree.read("/proc/70/cgroup")[3:].strip())

    heard = host.measure(lambda: (host.ran(60, run_ms=10, turns=5), host.ran(70, run_ms=900)), isolated_pods=["ran"])

    assert list(heard.found) == [(6, "pod", "ran/du-0")]
    assert "CPUs of its own" in heard.found[6, "pod", "ran/du-0"]["fix"]


def test_an_exempt_unit_owns_only_what_no_pod_was_given(host):
    host.process(100, "clock", "3", STRAY, threads=[(101, "clock", "7")])

    heard = host.measure(
        lambda: (host.ran(100, run_ms=9), host.ran(100, 101, run_ms=9)), exempt_units=["stray.service"]
    )

    assert (heard.cpus[3]["owner"], list(heard.found)) == ("stray.service", [(7, "task", "stray.service")])


def test_a_floating_thread_is_not_charged_for_its_time_elsewhere(host):
    host.process(100, "agent", "0-7", STRAY)
    write_turns(host.tree, {4: 100})

    def meanwhile():
        host.ran(40, run_ms=9990, turns=2)
        host.ran(100, run_ms=7000, turns=5000, cpu=4)
        write_turns(host.tree, {4: 104})

    (found,) = host.measure(meanwhile).found.values()

    assert (found["count"], found["time_ms"]) == (4, 10)


def test_turns_that_no_thread_explains_are_listed_as_unchecked(host):
    write_turns(host.tree, {6: 100, 7: 100})

    heard = host.measure(lambda: (host.ran(60, run_ms=1, turns=5), write_turns(host.tree, {6: 105, 7: 112})))

    assert "12 turns on CPUs 7;" in heard.unchecked["noise-short-lived-tasks"]


def test_interrupts_are_counted_across_a_wrap_and_an_offline_cpu(host):
    host.tree.write("/proc/irq/41/smp_affinity_list", "7\n").path("/proc/irq/41/eth1-TxRx-0").mkdir()
    host.interrupts({NIC_QUEUE: {0: 5, 7: 2**32 - 10}, "CAL": {7: 50}, "TLB": {7: 40}})
    after = {NIC_QUEUE: {0: 999, 7: 20}, "CAL": {7: 57}, "TLB": {7: 45}, "RES": {7: 2}, "LOC": {7: 10}}

    heard = host.measure(lambda: host.interrupts(after, cpus=(0, 1, 2, 3, 4, 6, 7)))

    assert {key: each["count"] for key, each in heard.found.items()} == {
        (7, "irq", "eth1-TxRx-0"): 30,
        (7, "ipi", "kernel"): 9,
    }
    assert [heard.cpus[7][name] for name in ("ticks", "device_irqs", "ipis")] == [10, 30, 9]
    assert '{"eth1-TxRx-0": "0-1"}' in heard.found[7, "irq", "eth1-TxRx-0"]["fix"]


def test_arms_timer_is_a_tick_and_no_device(host):
    rows = {("11", "GICv3  27 Level     arch_timer"): {7: 2500}, ("IPI1", "Function call interrupts"): {7: 3}}

    heard = host.measure(lambda: host.interrupts(rows))

    assert [heard.cpus[7][name] for name in ("ticks", "device_irqs", "ipis")] == [2500, 0, 3]
    assert "isolated to coresplit_boot_isolation" in heard.found[7, "tick", "local timer"]["fix"]


def test_packet_steering_names_its_nic(host):
    host.tree.write("/sys/class/net/eth0/queues/rx-0/rps_cpus", "41\n")

    heard = host.measure(lambda: host.softirqs({"NET_RX": {6: 900, 7: 4}, "TIMER": {6: 3, 4: 3}}))

    assert list(heard.found) == [(6, "softirq", "eth0"), (7, "softirq", "ksoftirqd/7")]
    assert heard.cpus[6]["softirqs"] == 903


@pytest.mark.parametrize("host", ["v2", "v1"], indirect=True)
def test_a_quota_above_the_container_keeps_the_tick_on(host):
    host.pods.cgroup(host.du.cgroup, quota=200_000)

    found = host.measure(lambda: (host.ran(60, run_ms=9900), host.interrupts({"LOC": {6: 2500}}))).found

    assert list(found) == [(6, "tick", "ran/du-0")]
    assert "quota of 2000m" in found[6, "tick", "ran/du-0"]["detail"]


@pytest.mark.parametrize(("ticks", "run_ms", "named"), [(10, 9900, []), (2500, 1, [(6, "tick", "local timer")])])
def test_a_quota_is_not_blamed_for_a_stopped_tick_or_an_idle_pod(host, ticks, run_ms, named):
    host.pods.cgroup(host.du.cgroup, quota=200_000)

    heard = host.measure(lambda: (host.ran(60, run_ms=run_ms), host.interrupts({"LOC": {6: ticks}})))

    assert list(heard.found) == named


def test_a_second_busy_task_keeps_the_tick_on(host):
    host.process(100, "agent", "6", STRAY)

    def meanwhile():
        host.ran(60, run_ms=4000)
        host.ran(100, run_ms=6000)
        host.interrupts({"LOC": {6: 2500}})

    assert list(host.measure(meanwhile).found) == [(6, "task", "stray.service"), (6, "tick", "stray.service")]


def test_missing_counters_are_unchecked_and_not_zero(host):
    for path in (*host.tree.root.glob("proc/*/task/*/schedstat"), host.tree.path("/proc/interrupts")):
        path.unlink()

    heard = host.measure()

    assert set(heard.unchecked) == {"noise-interrupts", "noise-tasks"}
    assert [heard.cpus[6][name] for name in ("ticks", "other_tasks", "owner_wait_ms")] == [None] * 3


def test_a_host_with_no_dedicated_cpu(host):
    shutil.rmtree(host.tree.path(f"/sys/fs/cgroup{host.alone.cgroup}"))

    heard = host.measure(vswitch_cpus=None, vswitch_cores=0, isolated_cpus=None, isolated_cores=0, isolated_pods=[])

    assert (heard.cpus, heard.found, heard.unchecked) == ({}, {}, {})

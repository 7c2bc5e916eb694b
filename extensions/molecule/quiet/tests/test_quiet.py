"""A quiet kernel, resume latency and NIC queues, read back from the kernel, and the docs' TuneD profile beside them."""

import re

import pytest
from lab.waiting import wait_until
from support.playbooks import CHECKOUT

DECLARATION = {
    "coresplit_manage": ["irqs"],
    "coresplit_platform_cpus": "0-1",
    "coresplit_isolated_cpus": "6-7",
    "coresplit_quiet_kernel": True,
    "coresplit_power": {"isolated": {"resume_latency_us": 0}, "application": {"resume_latency_us": 10}},
    "coresplit_nic_queues": {"quiet0": "platform", "quiet1": 4},
    "coresplit_allow": ["link_reset"],
}
LATENCY = "/sys/devices/system/cpu/cpu{}/power/pm_qos_resume_latency_us"
QUIET = {
    "/proc/sys/kernel/numa_balancing": "0",
    "/proc/sys/kernel/timer_migration": "1",
    "/proc/sys/kernel/watchdog_cpumask": "0-5",
    "/proc/sys/vm/compaction_proactiveness": "0",
    "/proc/sys/vm/stat_interval": "10",
    "/sys/kernel/mm/transparent_hugepage/enabled": "never",
    **{LATENCY.format(cpu): value for cpu, value in enumerate(["0"] * 2 + ["10"] * 4 + ["n/a"] * 2)},
}
CHANGED = {**QUIET, "quiet0": "rx-0 rx-1 tx-0 tx-1", "quiet1": "rx-0 rx-1 rx-2 rx-3 tx-0 tx-1 tx-2 tx-3"}
OURS = re.compile("kernel-not-quiet|quiet-kernel|power|nic-queues|competing|same-page|irqs-change|plan-refused")
PROFILE = "/etc/tuned/profiles/beside-coresplit/tuned.conf"


def values(guest):
    queues = "for nic in quiet0 quiet1; do echo $nic:$(ls /sys/class/net/$nic/queues); done"
    lines = guest.run(f"grep . {' '.join(QUIET)}; {queues}").stdout.splitlines()
    return {name: re.sub(r".*\[(.*)\].*", r"\1", value) for name, value in (line.split(":") for line in lines)}


def work(controller, **options):
    result = controller.module("cpu_split_info", options)
    assert not result["failed"], result["msg"]
    unchecked = [line for line in result["unchecked"] if OURS.search(line)]
    findings = [each["id"] for each in result["findings"] if OURS.search(each["id"])]
    return [step["stage"] for step in result["steps"]], findings + unchecked


@pytest.fixture(scope="module")
def before(guest):
    queues = "numrxqueues 6 numtxqueues 6"
    guest.run(f"ip link add quiet0 {queues} type veth peer name quiet1 {queues}")
    guest.run("ip link set quiet0 up && ip link set quiet1 up")
    return values(guest)


def test_a_governor_that_the_cpu_lacks_is_refused_before_any_write(guest, controller, before):
    result = controller.module("cpu_power", {"cpus": "6-7", "governor": "performance", "resume_latency_us": 5})

    assert "CPU 6-7 has no frequency driver" in result["msg"]
    assert values(guest) == before


def test_converge_sets_them_all(guest, controller, before):
    options = {name.removeprefix("coresplit_"): value for name, value in DECLARATION.items() if "allow" not in name}
    planned = controller.module("cpu_split_info", options)

    print(controller.run("converge", DECLARATION).succeeded().output)

    needs = {step["stage"]: step["needs"] for step in planned["steps"]}
    assert list(needs) == ["nic_queues", "kthreads", "irqs", "quiet_kernel", "power", "state"]
    assert needs["nic_queues"] == ["link_reset"]
    assert values(guest) == CHANGED


def test_a_capture_shows_what_is_not_yet_set(guest, controller, before):
    guest.run("systemctl stop coresplit-watch.service && ethtool -L quiet0 rx 6 tx 6")
    guest.run(f"echo 0 > {LATENCY.format(7)} && echo 1 > /proc/sys/vm/stat_interval")
    guest.run(
        "base64 -d > /var/tmp/host.tar.gz", stdin=controller.module("cpu_split_info", {"capture": True})["archive"]
    )

    steps, findings = work(controller, root="/var/tmp/host.tar.gz")

    assert {"nic_queues", "quiet_kernel", "power"} <= set(steps)
    assert sorted(findings) == ["kernel-not-quiet", "nic-queues-differ", "power-differs"]


def test_the_boot_service_sets_them_again(guest):
    guest.run("systemctl restart coresplit.service")
    guest.wait_for_boot_service()
    guest.run("systemctl start coresplit-watch.service")

    assert values(guest) == CHANGED, guest.run("journalctl -t coresplit").stdout


def test_the_docs_tuned_profile_does_its_part_and_leaves_ours(guest, controller):
    guest.write(PROFILE, re.search(r"(?s)```text\n(\[main\].*?)```", (CHECKOUT / "docs/tuned.md").read_text())[1])
    guest.write("/etc/tuned/active_profile", "beside-coresplit\n")
    guest.write("/etc/tuned/profile_mode", "manual\n")
    # Debian has no stalld.
    stand_in = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
    guest.write("/etc/systemd/system/stalld.service", stand_in)

    guest.run("systemctl start tuned")
    log = "/var/log/tuned/tuned.log"
    wait_until(lambda: "static tuning from profile" in guest.read(log), "TuneD's profile", timeout=90, interval=2)

    print(guest.read(log))
    assert guest.run("ps -o cls=,rtprio= -C ksoftirqd/6").stdout.split() == ["FF", "11"]
    assert guest.run("sysctl -n vm.swappiness kernel.sched_rt_runtime_us").stdout.split() == ["10", "-1"]
    assert guest.run("systemctl is-active stalld").stdout.strip() == "active"
    assert values(guest) == CHANGED
    assert work(controller) == ([], [])


def test_a_profile_that_sets_what_we_do_is_a_finding(guest, controller):
    guest.write(PROFILE, guest.read(PROFILE).replace("[main]\n", "[main]\ninclude=network-latency\n"))

    assert sorted(work(controller)[1]) == ["power-rival", "quiet-kernel-rival"]


def test_reset_puts_ours_back_and_leaves_tuneds(guest, controller, before):
    controller.run("reset", {"coresplit_allow": ["link_reset"]}).succeeded()

    assert values(guest) == before
    assert guest.read("/proc/sys/vm/swappiness").strip() == "10"

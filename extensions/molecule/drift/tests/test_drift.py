"""A converged host that others tune by hand, then a reset. The tests run in file order."""

import pytest
from lab.waiting import wait_until
from lab.witness import cpu_list, cpus
from support.guests import MEMORY, eventually

DECLARATION = {
    **MEMORY,
    "coresplit_platform_cores": 1,
    "coresplit_isolated_cores": 1,
    "coresplit_cpu_manager_policy": "static",
    "coresplit_exempt_units": ["l1app.service"],
    "coresplit_watch": False,  # It would mend what these tests plant.
    "coresplit_allow": ["kubelet_restart", "pod_disruption"],
}
MASKS = {"busy": "0-1", "static": "0-1", "idle": "7"}
L1APP = "[Service]\nExecStart=/usr/bin/sleep infinity\nCPUAffinity=3\n"


def findings(info):
    return {finding["id"]: finding for finding in info["findings"]}


def mask(guest, pod, pin):
    processes = guest.witness().pods[pod].containers["main"].processes
    guest.run(" && ".join(f"taskset --all-tasks --cpu-list --pid {pin} {each.pid}" for each in processes))


@pytest.fixture(scope="module")
def converged(guest, controller):
    guest.write("/etc/systemd/system/l1app.service", L1APP)
    run = controller.run("converge", DECLARATION).succeeded()
    wait_until(lambda: len(cpus(guest.witness().pod_cpus["guaranteed"])) == 1, "an exclusive CPU")
    guest.wait_for_boot_service()
    return run


@pytest.fixture(scope="module")
def after(converged, guest, controller):
    """What is seen once a script has put two pods on the platform CPUs, and `idle` has chosen a CPU for itself."""
    for pod, pin in MASKS.items():
        mask(guest, pod, pin)
    return controller.module("cpu_split_info", {"plan": False})


def test_containers_that_a_script_masked_are_freed_and_a_pods_own_pin_stays(after, guest, controller):
    shared = cpu_list(cpus("0-1,4-7") - cpus(guest.witness().pod_cpus["guaranteed"]))
    assert MASKS.items() <= guest.witness().pod_cpus.items()
    assert "/busy has the mask 0-1" in " ".join(findings(after)["pods-confined-to-platform"]["evidence"])
    assert findings(after)["pods-self-pinned"]["severity"] == "info"

    controller.run("converge", DECLARATION).succeeded()

    # `static` is a platform pod, for which the platform CPUs are no trap.
    assert {**MASKS, "busy": shared}.items() <= guest.witness().pod_cpus.items()
    for pod in ("idle", "static"):
        mask(guest, pod, "0-7")


def test_the_plan_warns_of_a_unit_that_loses_its_cpu(guest, converged, after):
    plan = " ".join(converged.output.split())
    assert "warning: ovs-vswitchd.service asks for CPUs 2" in plan
    assert "l1app" not in " ".join(findings(after)["unit-loses-cpus"]["evidence"])

    guest.run("systemctl start l1app ovs-vswitchd")

    eventually(lambda: guest.run("systemctl show --value --property ExecMainStatus ovs-vswitchd").stdout, "215\n")
    eventually(lambda: guest.witness().cpus_of("l1app.service"), "3")


def test_managed_irqs_are_shown_where_they_fire(guest, after):
    read_only = "find /proc/irq -name smp_affinity_list ! -perm -200 -printf '%h\\n'"
    queues = f'for irq in $({read_only}); do [ ! -e "$irq"/virtio*req* ] || cat $irq/effective_affinity_list; done'
    firing = cpus(",".join(guest.run(queues).stdout.split()))
    assert firing & cpus("2-3")
    assert cpus(after["usage"]["managed_irqs"]) == firing
    assert "isolcpus=managed_irq" in findings(after)["managed-irqs-on-dedicated-cpus"]["fix"]


def test_exclusive_cpus_outside_their_pods_slice_are_an_error(converged, guest, controller):
    pod = guest.witness().pods["guaranteed"]
    own, unit = pod.cpus, pod.cgroup.rpartition("/")[2]
    guest.run(f"systemctl set-property --runtime {unit} AllowedCPUs=0-1")
    assert guest.witness().pod_cpus["guaranteed"] == "0-1"

    info = controller.module("cpu_split_info", {"plan": False})

    assert findings(info)["exclusive-cpus-unreachable"]["severity"] == "error"
    assert info["usage"]["exclusive"] == ""
    assert unit in " ".join(findings(info)["exclusive-cpus-unreachable"]["evidence"])
    controller.module("cgroup_cpuset", {"cgroups": [{"workload": "pods", "cpus": "0-7"}]})
    assert guest.witness().pod_cpus["guaranteed"] == own


def test_irqbalance_leaves_a_device_that_its_policy_script_names(converged, guest, controller):
    guest.run("systemctl start irqbalance")
    interface = guest.run("ls -d /sys/class/net/*/device | cut -d/ -f5").stdout.strip()

    moved = controller.module("irq_affinity", {"devices": [{"name": interface, "cpus": "6"}]})["moved"]

    # In the service's own sandbox, irqbalance lists what it will not move. One round ends it.
    guest.write(
        "/run/systemd/system/irqbalance.service.d/once.conf",
        "[Service]\nType=oneshot\nExecStart=\n"
        "ExecStart=/usr/sbin/irqbalance --debug --oneshot --interval 1 $IRQBALANCE_ARGS\n",
    )
    guest.run("systemctl daemon-reload && systemctl restart irqbalance && journalctl --sync")
    journal = guest.run("journalctl --unit irqbalance").stdout
    assert moved
    assert [number for number in moved if f"IRQ {number} was BANNED" not in journal] == [], journal
    assert {guest.read(f"/proc/irq/{number}/smp_affinity_list") for number in moved} == {"6\n"}
    assert "--banirq" not in guest.read("/etc/default/irqbalance")


def test_after_a_reset_with_cpus_offline_no_cgroup_has_a_list_of_ours(converged, guest, controller):
    guest.run("useradd --uid 1000 operator1 && systemctl start user@1000.service")
    guest.run("systemd-run --unit later --slice later.slice sleep infinity")
    eventually(lambda: [guest.witness().cpus_of(unit) for unit in ("user@1000.service", "later.service")], ["0-1"] * 2)
    switch = "for cpu in 6 7; do echo {} > /sys/devices/system/cpu/cpu$cpu/online; done"
    guest.run(switch.format(0))

    result = controller.module("cpu_split_state", {"state": "absent", "allow": DECLARATION["coresplit_allow"]})

    assert not result["failed"], result
    guest.run(switch.format(1))
    walk = "grep -r . --include=cpuset.cpus --include=cpuset.cpus.effective /sys/fs/cgroup | grep -v ':0-7$'"
    eventually(lambda: guest.run(walk, check=False).stdout, "")
    assert guest.run("grep -rs coresplit /etc/systemd/system /etc/default /usr/local", check=False).stdout == ""
    assert set(guest.witness().daemon_cpus.values()) == {"0-7"}

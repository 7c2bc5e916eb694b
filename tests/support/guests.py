"""What the lab's scenarios assert about a guest, from its kernel and its Node."""

from lab.guest import Resources
from lab.waiting import wait_until
from lab.witness import cpus

VSWITCH = "ovs-vswitchd.service"
MEMORY = {"coresplit_platform_memory": "512Mi"}
RESERVED_KI = (512 + 100) * 1024  # With the kubelet's default eviction threshold.
DISRUPT = {"coresplit_allow": ["kubelet_restart", "pod_disruption"]}


def failure(run):
    """The message of a run that must have failed cleanly."""
    assert run.rc != 0, run.output
    assert "Traceback" not in run.output
    return "\n".join(str(task.result.get("msg")) for task in run.tasks if task.failed)


def eventually(read, expected, timeout=120):
    """For what the kubelet or the boot service does in its own time."""
    seen = []

    def matches():
        seen[:] = [read()]
        return seen[0] == expected

    try:
        wait_until(matches, "the expected state", timeout=timeout, interval=2)
    finally:
        assert seen == [expected]


def assert_allocatable(guest, cpu, reserved_ki=RESERVED_KI):
    eventually(guest.allocatable, Resources(cpu, guest.capacity().memory_ki - reserved_ki))


def assert_placed(guest, daemons, pods):
    def read():
        seen = guest.witness()
        return set(seen.daemon_cpus.values()), set(seen.pod_cpus.values())

    eventually(read, ({daemons}, {pods}))


def start_vswitch(guest, verb="start"):
    """Its PID, once its poll thread has pinned itself."""
    guest.run(f"systemctl {verb} {VSWITCH}")
    wait_until(lambda: guest.run("grep -qs ^pmd /proc/$(pidof -x ovs-vswitchd)/task/*/comm", check=False).rc == 0)
    return vswitch(guest)[0]


def vswitch(guest):
    """Its PID, and its poll thread's CPUs."""
    (process,) = guest.witness().processes(VSWITCH)
    return process.pid, next(thread.cpus for thread in process.threads if thread.name.startswith("pmd"))


def irqs_outside(guest, platform):
    """The device IRQs that may be moved and are not within `platform`."""
    listing = guest.run("grep -H . $(find /proc/irq -name smp_affinity_list -perm -200)").stdout
    masks = dict(line.split(":") for line in listing.splitlines())
    active = {line.split(":")[0].strip() for line in guest.read("/proc/interrupts").splitlines() if "timer" not in line}
    return {path for path, mask in masks.items() if path.split("/")[3] in active and not cpus(mask) <= cpus(platform)}


def audit_report(controller, variables=None):
    """An audit's report on the one guest."""
    run = controller.run("audit", {"coresplit_sample_seconds": 0, **(variables or {})})
    report = next(task.result for task in run.tasks if task.action == "_audit")["report"]
    assert "findings" in report, run.output
    return report


def audit(controller, variables=None):
    """Its findings, by id."""
    return {finding["id"]: finding for finding in audit_report(controller, variables)["findings"]}


def errors(findings):
    return {name: finding["evidence"] for name, finding in findings.items() if finding["severity"] == "error"}

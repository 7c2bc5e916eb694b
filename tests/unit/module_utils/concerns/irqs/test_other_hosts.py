"""IRQs beside other units, SELinux and CRI-O, and on devices that are not plain NICs."""

import shutil
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.irqs import bans, devices, findings
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.irqs import module as irq
from ansible_collections.coresplit.aio.plugins.module_utils._core.findings import Unchecked
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import PF_KTHREAD
from ansible_collections.coresplit.aio.plugins.module_utils._core.sample import Sample
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs import irqbalance, service
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.kernel import REFUSALS, read_interrupts
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.devices import read_devices
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_topology
from support.cases import audit, capture
from support.contexts import audit_context
from support.low_latency import RIGHT, host, nic

SYSCONFIG = "/etc/sysconfig/irqbalance"
PLATFORM = {"cpus": "0-1", "devices": [], "workqueues": True}
DEVICE = {**PLATFORM, "devices": [{"name": "eth0-rx", "cpus": "6"}]}
IRQS = {**RIGHT, "manage": ["irqs"]}
START = "ExecStart=/usr/sbin/irqbalance --foreground $IRQBALANCE_ARGS"


def add_irq(tree, number, name, cpus="0-1", **files):
    for file, text in {"smp_affinity_list": cpus, **files}.items():
        tree.write(f"/proc/irq/{number}/{file}", f"{text}\n")
    tree.path(f"/proc/irq/{number}/{name}").mkdir(exist_ok=True)


def balance(tree, *lines, unit="irqbalance.service", start=START):
    tree.write(f"/usr/lib/systemd/system/{unit}", "\n".join(["[Service]", *lines, start, ""]))
    tree.write(f"/sys/fs/cgroup/system.slice/{unit}/cgroup.procs", "600\n")
    tree.process(600, "irqbalance", "0-1", f"/system.slice/{unit}")


def run(tree, params):
    session = Session(tree.machine())
    try:
        irq.run(session, params)
    finally:
        session.unlock()
    return session


def undo(tree):
    session = Session(tree.machine())
    session.recording = False
    irq.undo(session, Host("", read_topology(session.machine)), record.load(session.machine))
    return session


def etc(tree):
    return {path: data for path, data in tree.snapshot().items() if path.startswith(("/etc", "/usr/local")) and data}


def arguments(tree):
    return irqbalance.envfile.parse(tree.read(SYSCONFIG), SYSCONFIG).get("IRQBALANCE_ARGS", "")


def captured(tree, folders):
    archive = folders.mktemp("capture") / "host.tar.gz"
    archive.write_bytes(capture(tree.root))
    return archive


@pytest.fixture
def node(tree):
    host(tree)
    tree.write("/proc/irq/default_smp_affinity", "03\n").write("/proc/sys/kernel/random/boot_id", "first")
    for number in tree.machine().folders("/proc/irq"):
        tree.write(f"/proc/irq/{number}/smp_affinity_list", "0-1\n")
    add_irq(tree, 24, "eth0-rx")
    return tree


@pytest.mark.parametrize("unit", ["irqbalanced.service", "spread.service"])
@pytest.mark.parametrize(
    ("listed", "present", "edited"),
    [
        (["/etc/irqbalance.env"], ["/etc/irqbalance.env"], "/etc/irqbalance.env"),
        (["/usr/lib/irqbalance/defaults.env", f"-{SYSCONFIG}"], ["/usr/lib/irqbalance/defaults.env"], SYSCONFIG),
        ([SYSCONFIG, "/etc/site.env"], [SYSCONFIG, "/etc/site.env"], "/etc/site.env"),
        ([SYSCONFIG, "-/etc/proxy.env"], [], SYSCONFIG),
        ([SYSCONFIG, "/opt/vendor.env"], [SYSCONFIG, "/opt/vendor.env"], service.OWN_FILE),
        ([], [SYSCONFIG], service.OWN_FILE),
    ],
)
def test_the_ban_goes_where_the_unit_will_find_it(node, unit, listed, present, edited):
    balance(node, *(f"EnvironmentFile={path}" for path in listed), unit=unit)
    for path in present:
        node.write(path, "IRQBALANCE_BANNED_CPUS=80\n")
    before = etc(node)

    session = run(node, PLATFORM)

    balancer = read_interrupts(node.machine()).irqbalance
    assert (balancer.path, str(balancer.banned)) == (edited, "2-7")
    assert node.machine().exists(service.drop_in_path(unit)) == (edited == service.OWN_FILE)
    assert session.machine.commands[-1] == ["systemctl", "try-restart", unit]
    assert not run(node, PLATFORM).changes
    undo(node)
    assert etc(node) == before


def test_a_ban_in_the_unit_counts_and_a_file_that_it_does_not_read_does_not(node, tmp_path_factory):
    balance(node, "Environment=IRQBALANCE_BANNED_CPULIST=2-7 IRQBALANCE_BANNED_CPUS=fc", unit="spread.service")
    node.write(SYSCONFIG, "IRQBALANCE_BANNED_CPUS=01\n")
    for root in (node.root, captured(node, tmp_path_factory)):
        result = audit(root, **IRQS)
        assert "competing-writer" not in result["findings"]
        assert [step["stage"] for step in result["steps"]] == ["state"]


def test_a_cron_job_is_not_irqbalance(node):
    balance(node, unit="cron.service", start="ExecStart=/usr/sbin/cron")
    assert read_interrupts(node.machine()).irqbalance is None


def test_arguments_from_an_earlier_file_are_carried_along(node):
    balance(node, "Environment=IRQBALANCE_ARGS=--banirq=9", f"EnvironmentFile=-{SYSCONFIG}")
    run(node, DEVICE)
    assert arguments(node) == f"--banirq=9 --policyscript={bans.POLICY}"


def test_a_unit_that_passes_no_arguments_is_reported(node):
    balance(node, f"EnvironmentFile=-{SYSCONFIG}", start="ExecStart=/usr/sbin/irqbalance --foreground")
    assert "does not pass $IRQBALANCE_ARGS" in run(node, DEVICE).warnings[0]
    found = audit(node.root, **IRQS, irq_devices={"eth0-rx": "6"})["findings"]
    assert "irqbalance.service does not pass" in found["device-irqs-not-kept"]["evidence"][0]


@pytest.mark.parametrize("had_script", [False, True])
def test_under_selinux_bans_go_by_number_and_follow_a_reboot(node, had_script):
    balance(node, f"EnvironmentFile={SYSCONFIG}")
    before = etc(node.write(SYSCONFIG, "IRQBALANCE_ARGS='--policyscript=/usr/libexec/irqbalance/site'\n"))
    if had_script:
        run(node, DEVICE)
    node.write("/sys/fs/selinux/enforce", "1")
    run(node, DEVICE)
    assert arguments(node) == "--policyscript=/usr/libexec/irqbalance/site --banirq=24"
    assert not node.machine().exists(bans.POLICY)
    assert not run(node, DEVICE).changes

    shutil.move(node.path("/proc/irq/24"), node.path("/proc/irq/31"))
    add_irq(node.write("/proc/sys/kernel/random/boot_id", "second"), 24, "ahci")
    run(node, DEVICE)
    assert irqbalance.banned_irqs(node.read(SYSCONFIG), SYSCONFIG) == {31}
    undo(node)
    assert etc(node) == before


def test_the_operators_own_numbers_outlast_ours(node):
    balance(node.write("/sys/fs/selinux/enforce", "1"), f"EnvironmentFile=-{SYSCONFIG}")
    run(node, DEVICE)
    node.write(SYSCONFIG, node.read(SYSCONFIG).replace("--banirq=24", '"--banirq=24 --banirq=9"').replace('""', '"'))
    node.write("/proc/sys/kernel/random/boot_id", "second")
    run(node, PLATFORM)
    assert arguments(node) == "--banirq=9"


@pytest.mark.parametrize("saved", ["before", "after", "after, and the split changes"])
def test_crios_copy_neither_undoes_the_ban_nor_brings_it_back(node, saved):
    balance(node.write(SYSCONFIG, "IRQBALANCE_BANNED_CPUS=80\n"), f"EnvironmentFile={SYSCONFIG}")
    before = etc(node.write(bans.CRIO_COPY, "80") if saved == "before" else node)
    run(node, PLATFORM)
    if saved != "before":
        node.write(bans.CRIO_COPY, "fc")
    assert node.read(bans.CRIO_COPY) == "fc"
    assert not run(node, PLATFORM).changes
    if "changes" in saved:
        run(node, {"cpus": "0-3"})
        assert node.read(bans.CRIO_COPY) == "f0"
    undo(node)
    assert etc(node) == before


def test_the_same_ban_in_crios_spelling_is_still_ours(node):
    balance(node.write(SYSCONFIG, "# Shipped\n"), f"EnvironmentFile={SYSCONFIG}")
    run(node, PLATFORM)
    node.write(SYSCONFIG, 'IRQBALANCE_BANNED_CPULIST=2-7\nIRQBALANCE_BANNED_CPUS="ffffffff,fffffffc"\n')
    assert not run(node, PLATFORM).changes
    undo(node)
    assert read_interrupts(node.machine()).irqbalance.banned is None


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [("msix[1](a)", [71]), ("msix[*](a)", [70, 71]), ("msix[01](a)", [72]), ("q*", [73]), ("q?*", [73, 74])],
)
def test_a_name_is_taken_literally_first(node, pattern, numbers):
    for number, name in enumerate(("msix[0](a)", "msix[1](a)", "msix1(a)", "q*", "q0"), 70):
        add_irq(node, number, name)
    assert [each.number for each in devices.matching(pattern, read_interrupts(node.machine()).irqs, {})] == numbers


def test_an_interface_has_the_irqs_and_node_of_those_below(node, tmp_path_factory):
    nic(node, "a0", "0000:b1:00.0", 1, [80])
    nic(node, "a1", "0000:b1:00.1", 1, [81])
    for upper, lower in (("bond0", "a0"), ("bond0", "a1"), ("bond0.7", "bond0"), ("br0", "veth1"), ("veth1", "br0")):
        node.write(f"/sys/class/net/{upper}/mtu").path(f"/sys/class/net/{upper}/lower_{lower}").symlink_to(
            f"../{lower}"
        )
    found = read_devices(node.machine())
    assert (found["bond0.7"].irqs, found["bond0.7"].node, "br0" in found) == ({80, 81}, 1, False)
    result = audit(captured(node, tmp_path_factory), **IRQS, irq_devices={"bond0.7": "6"})
    assert len(result["findings"]["device-irqs-differ"]["evidence"]) == 2


def test_a_device_with_no_irq_is_reported_with_or_without_a_step(node):
    nic(node, "down0", "0000:b1:00.0", 1)
    options = {**IRQS, "irq_devices": {"down0": "6"}}
    assert audit(node.root, **options)["findings"]["device-irqs-not-kept"]["evidence"] == ['"down0" matches no IRQ']
    add_irq(node, 24, "eth0-rx", "0-7")
    assert '"down0" has no IRQ' in audit(node.root, **options)["steps"][0]["warnings"][0]


def astray(tree, chip, count):
    add_irq(tree, 24, "eth0-rx", effective_affinity_list="5")
    head = " ".join(f"CPU{cpu}" for cpu in range(8))
    tree.write("/proc/interrupts", f"  {head}\n 24: 7 0 0 0 0 {count} 0 0 {chip} 0-edge eth0-rx\nNMI: 0\n")


@pytest.mark.parametrize(
    ("chip", "count", "reported"),
    [("IR-PCI-MSI", 900, True), ("ITS-MSI", 900, True), ("IR-PCI-MSI", 0, False), ("PCI-MSIX-0000:00:02.0", 9, False)],
)
def test_an_irq_that_fires_outside_its_mask(node, tmp_path_factory, chip, count, reported):
    astray(node, chip, count)
    for root in (node.root, captured(node, tmp_path_factory)):
        assert ("irqs-out-of-vectors" in audit(root, **IRQS)["findings"]) == reported


def test_only_a_sample_tells_a_stuck_irq_from_one_whose_move_waits(node):
    astray(node, "IO-APIC", 900)
    interrupts = read_interrupts(node.machine())
    context = audit_context({"platform_cpus": "0-1"}, interrupts=interrupts)

    def look(fired):
        sample = None if fired is None else Sample(2, {}, None, {(24, 5): fired})
        return findings.irqs_out_of_vectors.look(replace(context, sample=sample), interrupts)

    assert (look(0), look(1)) == (None, None)
    assert look(40).evidence == ["IRQ 24 (eth0-rx) fires on 5, though its mask is 0-1"]
    with pytest.raises(Unchecked, match="no sample"):
        look(None)


def test_a_move_refused_for_lack_of_vectors_is_a_warning(node):
    add_irq(node.write(REFUSALS, "/proc/irq/24/smp_affinity_list no_vectors 0-1\n"), 24, "eth0-rx", "0-7")
    found = audit(node.root, **IRQS)["findings"]
    assert (found["irqs-out-of-vectors"]["severity"], "irqs-off-platform" in found) == ("warning", False)


@pytest.mark.parametrize(
    ("argument", "advised"), [("isolcpus=managed_irq,domain,6-7", False), ("isolcpus=managed_irq,7", True), ("", True)]
)
def test_managed_irq_is_advised_only_where_it_is_missing(node, argument, advised):
    add_irq(node.write("/proc/cmdline", f"ro {argument}\n"), 36, "nvme0q3", "6")
    node.path("/proc/irq/36/smp_affinity_list").chmod(0o444)
    found = audit(node.root, **{**IRQS, "isolated_cpus": "6-7"})["findings"]
    assert ("coresplit_boot_isolation" in found["managed-irqs-on-dedicated-cpus"]["fix"]) == advised


def warnings_of(tree, stage):
    return " ".join(next(step for step in audit(tree.root, **IRQS)["steps"] if step["stage"] == stage)["warnings"])


def test_every_irq_that_someone_placed_is_named(node):
    node.write("/proc/irq/default_smp_affinity", "ff\n")
    for number in range(100, 170):
        add_irq(node, number, f"fronthaul-{number}", "6")
    add_irq(node, 25, "wide", "0-7")
    add_irq(node, 26, "hinted", "5", affinity_hint="20")
    add_irq(node, 27, "local", str(read_topology(node.machine()).nodes[1]))
    text = warnings_of(node, "irqs")
    assert all(f"{number} (fronthaul-{number})" in text for number in range(100, 170))
    assert not any(name in text for name in ("wide", "hinted", "local"))


def test_under_irqbalance_only_what_it_leaves_alone_was_placed(node):
    balance(node.write(SYSCONFIG, "IRQBALANCE_ARGS=--banirq=25\n"), f"EnvironmentFile={SYSCONFIG}")
    add_irq(node, 25, "pinned", "6")
    add_irq(node, 26, "balanced", "5")
    assert "CPUs: 25 (pinned) from 6." in warnings_of(node, "irqs")


def test_a_kernel_thread_that_someone_placed_is_named(node):
    node.process(2, "kthreadd", "0-7", parent=0, flags=PF_KTHREAD)
    node.process(90, "kauditd", "0-7", parent=2, flags=PF_KTHREAD)
    node.process(91, "ice-ptp", "6", parent=2, flags=PF_KTHREAD)
    assert "CPUs: ice-ptp (PID 91) from 6." in warnings_of(node, "kthreads")


@pytest.mark.parametrize("enforce", ["0", "1"])
def test_a_capture_of_a_host_with_a_banned_device_has_no_step(node, tmp_path_factory, enforce):
    balance(node.write("/sys/fs/selinux/enforce", enforce), f"EnvironmentFile=-{SYSCONFIG}")
    run(node.write(bans.CRIO_COPY, "80"), DEVICE)
    result = audit(captured(node, tmp_path_factory), **IRQS, irq_devices={"eth0-rx": "6"})
    assert [step["stage"] for step in result["steps"]] == ["state"]
    assert "device-irqs-not-kept" not in result["findings"]

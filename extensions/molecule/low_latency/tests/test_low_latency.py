"""The guide's node, and its peer. The tests share the guests and run in file order."""

import re
from functools import partial

import pytest
import yaml
from lab.controller import Controller
from lab.reboots import run_through_trips
from lab.waiting import wait_until
from lab.witness import cpus
from support.guests import MEMORY, audit, eventually, failure
from support.playbooks import CHECKOUT

SETUP = "grub"
GUIDE = re.search(r"```yaml\n(.*?)```", (CHECKOUT / "docs/low-latency.md").read_text(), re.DOTALL)[1]
NODE = yaml.safe_load(GUIDE)["coresplit"]["vars"]
GROWN = {**NODE, "coresplit_vswitch_cores": {"eth1": 2}}
ARGUMENTS = (
    "isolcpus=managed_irq,2-7 nohz_full=2-7 rcu_nocbs=2-7 irqaffinity=0-1 hugepagesz=1G hugepages=1:1 skew_tick=1"
)
PAGES = "/sys/devices/system/node/node[01]/hugepages/hugepages-*/nr_hugepages"
GRUB_FILES = "find /boot/grub /etc/default/grub* /etc/grub.d -type f ! -name '*.mod' -exec md5sum {} + | sort"
# A sleeping poll thread spares the emulator; it is pinned like any other.
SWITCH = """ovs-vsctl set Open_vSwitch . other_config:pmd-sleep-max=10000 other_config:pmd-cpu-mask=4 \
    -- add-br br0 -- set Bridge br0 datapath_type=dummy -- add-port br0 eth1 -- set Interface eth1 type=dummy-pmd"""
USE_PAGES = """systemd-run --unit=pages python3 -c "import mmap, time
pages = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x40000); pages.write(bytes(8 << 20))
time.sleep(9999)\""""


@pytest.fixture(scope="module")
def peer(guests):
    guests[0].pause()
    return guests[0]


@pytest.fixture(scope="module")
def node(guests, peer):
    guests[1].delete_pod("guaranteed")  # It has half a core.
    guests[1].run(f"{SWITCH} && systemctl enable --now irqbalance")
    return guests[1]


@pytest.fixture(scope="module")
def controller(node):
    return Controller(node)


@pytest.fixture(scope="module")
def original(node):
    return settings(node)


def settings(node):
    mask = "ovs-vsctl get Open_vSwitch . other_config:pmd-cpu-mask"
    return node.run(f"{GRUB_FILES}; grep . {PAGES}; {mask}").stdout.splitlines()


def poll_cpus(node):
    (switch,) = (each for each in node.witness().processes("ovs-vswitchd.service") if len(each.threads) > 1)
    return switch.pid, sorted(thread.cpus for thread in switch.threads if thread.name.startswith("pmd-c"))


def movable_irqs(node):
    listing = node.run("find /proc/irq -name smp_affinity_list -perm -200 -exec grep -H . {} +").stdout
    return {int(number): cpus(text) for number, text in re.findall(r"/(\d+)/smp_affinity_list:(.*)", listing)}


def complaints(controller, variables=NODE):
    return {name: each for name, each in audit(controller, variables).items() if each["severity"] != "info"}


def test_bad_input_writes_and_runs_nothing(node, controller, original):
    cases = [
        ({"coresplit_allow": ["kubelet_restart", "pod_disruption"]}, "needs reboot, because .* set coresplit_allow"),
        ({"coresplit_hugepages": {"2Mi": 4096}}, "2048 on node 0.* which has .* Ask for fewer"),
        ({"coresplit_hugepages": {"4Mi": 1}}, "4Mi, which this kernel lacks. Choose from: 2Mi, 1Gi"),
        ({"coresplit_vswitch_cores": {"eth9": 1}}, '"eth9", which is no NIC .* are eth0, eth1'),
        ({"coresplit_boot_arguments": ["a='b'"]}, "a='b'.* would not pass on .* Use only"),
        ({"coresplit_boot_arguments": ["a=$(reboot)"]}, r"a=\$\(reboot\).* would not pass on .* Use only"),
    ]
    before = node.fingerprint()

    for variables, message in cases:
        assert re.search(message, failure(controller.run("converge", {**NODE, **variables})))

    assert node.fingerprint().changes_since(before, ignore=("irq:",)) == {}  # irqbalance is running.
    assert settings(node) == original


def test_one_converge_makes_the_whole_node(node, controller, original):
    runs = run_through_trips(node, lambda: controller.start("converge", NODE))

    runs[-1].succeeded()
    kubelet_steps = [each for run in runs for each in run.results("kubelet_reserved", node.name)]
    assert [each["restarted"] for each in kubelet_steps] == [True]
    assert node.console().count(b"reboot: Restarting system") == len(runs)
    assert ARGUMENTS in node.read("/proc/cmdline")
    assert f"{ARGUMENTS}\n" in node.read("/boot/grub/grub.cfg")
    assert node.run(f"cat {PAGES}").stdout.split() == ["0", "64", "1", "64"]
    assert poll_cpus(node)[1] == ["4", "5"]


def test_a_guaranteed_pod_has_a_quiet_core_beside_the_nic(node):
    node.create_pod("du", limits={"cpu": "2", "memory": "64Mi", "hugepages-1Gi": "1Gi"})

    pod = node.witness().pods["du"]
    files = node.run(
        f"cd /sys/fs/cgroup && cat .{pod.containers['main'].cgroup}/cpuset.mems .{pod.cgroup}/hugetlb.1GB.max"
    ).stdout
    assert (pod.cpus, pod.quotas, files.split()) == ("6-7", (None, None), ["1", str(1 << 30)])
    assert node.read("/sys/devices/system/cpu/nohz_full") == "2-7\n"
    assert node.read("/sys/devices/system/cpu/isolated") == "\n"
    assert node.node()["status"]["allocatable"]["hugepages-2Mi"] == "256Mi"
    irqs, own = movable_irqs(node), node.run("ls /sys/class/net/eth1/device/../msi_irqs").stdout.split()
    assert {irqs.pop(int(number)) for number in own} == {cpus("4-5")}
    assert frozenset().union(*irqs.values()) <= cpus("0-1")


def test_only_the_switchs_poll_threads_leave_the_platform(node):
    seen = node.witness()
    switch = [*seen.processes("ovs-vswitchd.service"), *seen.processes("ovsdb-server.service")]

    others = {thread.cpus for each in switch for thread in each.threads if not thread.name.startswith("pmd-c")}

    assert cpus(",".join(others)) <= cpus("0-1,4-5")


def test_a_second_run_changes_nothing_and_the_audit_has_no_warning(controller):
    assert controller.run("converge", NODE).succeeded().recap.changed == 0
    assert complaints(controller) == {}


def test_pages_in_use_stay_and_a_shortfall_is_undone(node, controller):
    node.run(USE_PAGES)
    wait_until(lambda: "HugePages_Free:      124" in node.read("/proc/meminfo"), "four pages to be used")

    in_use = controller.module("hugepages", {"pages": {"2Mi": 0}}, host=node.name)
    short = controller.module("hugepages", {"pages": {"1Gi": {0: 1, 1: 1}}, "allow": "pod_disruption"}, host=node.name)

    assert "pages that are in use" in in_use["msg"]
    assert re.search("found only 1Gi: 0 on node 0.* old counts are back. Reserve them at boot", short["msg"])
    assert node.run(f"cat {PAGES}; systemctl stop pages").stdout.split() == ["0", "64", "1", "64"]


@pytest.mark.parametrize(
    ("argument", "sign"),
    [("rdinit=/bin/true", b"Attempted to kill init"), ("module_blacklist=virtio_net", b"is blacklisted")],
)
def test_a_failed_trial_falls_back_and_holds_the_peer(node, peer, argument, sign):
    peer.resume()
    before, untouched, pods = settings(node), peer.fingerprint(), set(node.witness().pods)
    trial = {**NODE, "coresplit_boot_arguments": [argument], "coresplit_kubelet_timeout": 24}
    hosts = {node.name: trial, peer.name: {**MEMORY, "coresplit_platform_cores": 1}}

    start = partial(Controller(node, peer).start, "converge", {"coresplit_site": "edge"}, host_variables=hosts)
    run = run_through_trips(node, start)[-1]

    assert re.search(f"{argument} failed their trial.* came back on its old ones", failure(run)), run.output
    assert "its peer controller-1 failed" in failure(run)
    assert sign in node.console()
    assert node.read("/proc/cmdline").strip().endswith(ARGUMENTS)
    assert settings(node) == before
    assert peer.fingerprint().changes_since(untouched) == {}
    peer.pause()
    eventually(lambda: set(node.witness().pods), pods)


def test_growing_the_vswitch_moves_its_poll_threads_with_no_restart(node, controller):
    node.delete_pod("du")
    pid, boot = poll_cpus(node)[0], node.boot_id()

    controller.run("converge", {**GROWN, "coresplit_kubelet_timeout": 120}).succeeded()

    assert poll_cpus(node) == (pid, ["4", "5", "6", "7"])
    assert node.boot_id() == boot


def test_without_the_application_cpus_isolation_also_stops_load_balancing(node, controller):
    variables = {**GROWN, "coresplit_boot_isolation": ["vswitch"]}

    run_through_trips(node, lambda: controller.start("converge", variables))[-1].succeeded()

    assert node.run("cd /sys/devices/system/cpu && cat isolated nohz_full").stdout.split() == ["4-7", "4-7"]
    assert poll_cpus(node)[1] == ["4", "5", "6", "7"]
    assert complaints(controller, variables) == {}


def test_reset_puts_everything_back_and_says_that_a_reboot_is_pending(node, controller, original):
    run = controller.run("reset", {"coresplit_allow": ["kubelet_restart", "pod_disruption"]}).succeeded()

    assert "A reboot is pending" in run.output
    assert settings(node) == original
    assert node.run("ls -d /var/lib/coresplit /etc/systemd/system/*coresplit*", check=False).stdout == ""
    eventually(lambda: node.node()["status"]["allocatable"]["hugepages-1Gi"], "0")

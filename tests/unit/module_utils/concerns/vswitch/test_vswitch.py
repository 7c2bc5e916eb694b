import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.vswitch import ovs
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from support.cases import audit
from support.low_latency import RIGHT, call, host

DECLARED = {**RIGHT, "manage": ["daemons"], "vswitch_cpus": "4-5", "ovs_pmd": True}
STEP = {"step": {"concern": "vswitch", "stage": "vswitch", "args": {"cpus": "4-5"}}}


class Database:
    """Answers as ovs-vsctl does."""

    def __init__(self, tree, mask):
        self.mask, self.tree = mask, tree
        tree.write("/run/openvswitch/db.sock")
        self.machine = tree.machine(respond=self.answer)

    def answer(self, command):
        if "set" in command or "remove" in command:
            self.mask = json.loads(command[-1].partition("=")[2] or "null")
        settings = [["dpdk-init", "true"], *([["pmd-cpu-mask", self.mask]] if self.mask else [])]
        ports = [["br0", ["map", []]], ["uplink", ["map", [["dpdk-devargs", "0000:af:00.0,representor=0"]]]]]
        return "".join(json.dumps({"data": data}) + "\n" for data in ([[["map", settings]]], ports)).encode()

    def audit(self, **params):
        self.tree.write(ovs.SNAPSHOT, ovs.snapshot(ovs.read(self.machine)))
        return audit(self.tree.root, **{**DECLARED, **params})


@pytest.fixture(autouse=True)
def _host(tree):
    host(tree)


def poll_on(tree, *cpus):
    threads = [(801 + cpu, f"pmd-c0{cpu}/id:9", str(cpu)) for cpu in cpus]
    tree.process(800, "ovs-vswitchd", "0-7", "/system.slice/ovs-vswitchd.service", threads=threads)


@pytest.mark.parametrize(
    ("mask", "right"), [("0x30", True), ("0030", True), ("0X3C", False), ("no", False), (None, False)]
)
def test_a_mask_is_judged_by_its_cpus(tree, mask, right):
    result = Database(tree, mask).audit()

    assert ("ovs-pmd-mask-differs" not in result["findings"]) == right
    assert ("vswitch" not in [step["stage"] for step in result["steps"]]) == right


@pytest.mark.parametrize("original", ["00c", None])
def test_the_mask_is_set_and_reset_gives_its_spelling_back_after_a_reboot(tree, original):
    database = Database(tree, original)
    poll_on(tree, 4, 5)

    call(state.run, database.machine, STEP)
    assert database.mask == "0x30"
    tree.write("/proc/sys/kernel/random/boot_id", "second\n")
    call(reset.run, database.machine, {})
    assert database.mask == original


def test_threads_that_do_not_follow_are_a_failure(tree):
    poll_on(tree, 2)
    with pytest.raises(Failure, match="but polls on 2"):
        call(state.run, Database(tree, "4").machine, STEP)


def test_it_needs_a_switch_and_cpus(tree):
    with pytest.raises(Refusal, match="it is not running"):
        audit(tree.root, **DECLARED)
    with pytest.raises(Refusal, match="no CPUs to poll on"):
        Database(tree, None).audit(vswitch_cpus="")


@pytest.mark.parametrize(("cpus", "far"), [("2-3", True), ("4-5", False)])
def test_cores_on_another_node_than_a_port_are_reported(tree, cpus, far):
    finding = Database(tree, None).audit(vswitch_cpus=cpus, ovs_pmd=None)["findings"].get("vswitch-far-from-nic")

    assert (finding and finding["evidence"]) == (["0000:af:00.0 is on node 1"] if far else None)


@pytest.mark.parametrize(("since", "left"), [("0x30", "00c"), ("0x80", "0x80")])
def test_turning_it_off_gives_the_mask_back_unless_someone_has_changed_it(tree, since, left):
    database = Database(tree, "00c")
    poll_on(tree, 4, 5)
    call(state.run, database.machine, STEP)
    database.mask = since

    for step in database.audit(ovs_pmd=False)["steps"]:
        if step["stage"] == "vswitch":
            call(state.run, database.machine, step["args"])

    assert database.mask == left
    assert "vswitch" not in [step["stage"] for step in database.audit(ovs_pmd=False)["steps"]]

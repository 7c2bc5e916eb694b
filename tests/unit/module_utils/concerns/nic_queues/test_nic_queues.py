import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.nic_queues import ethtool
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.nic_queues.declared import read_option
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.cases import audit
from support.low_latency import nic
from support.quiet import BOOT_ID, QuietHost
from support.trees import FakeMachine

MOST = {"ens1f0": {"combined": 64}, "ens1f1": {"combined": 64}, "eno1": {"combined": 4}, "veth0": {"rx": 8, "tx": 8}}
MOST["ens1f0v0"] = {"combined": 16}
TITLES = {"rx": "RX:\t", "tx": "TX:\t", "other": "Other:\t", "combined": "Combined:"}


class Ethtool(FakeMachine):
    def __init__(self, tree):
        super().__init__(tree.root, self.answer)
        self.tree, self.counts, self.fault = tree, dict(MOST), ""

    def answer(self, command):
        if command[0] != "ethtool" or command[2] not in MOST:
            return b""
        _, flag, name, *words = command
        if flag == "-L":
            if self.fault == "refuses":
                raise Failure("netlink error: requested channel counts are too low for existing indirection table.")
            self.counts[name] = dict(zip(words[::2], map(int, words[1::2])))
            self.tree.write(f"/sys/class/net/{name}/carrier", int(self.fault != "no link"))
        most, now = (
            "".join(f"{title}\t{counts[name].get(kind, 'n/a')}\n" for kind, title in TITLES.items())
            for counts in (MOST, self.counts)
        )
        return f"Channel parameters for {name}:\nPre-set maximums:\n{most}Current hardware settings:\n{now}".encode()

    @property
    def changed(self):
        return {name: counts for name, counts in self.counts.items() if counts != MOST[name]}


@pytest.fixture
def host(tree, monkeypatch):
    monkeypatch.setattr(ethtool.time, "sleep", lambda seconds: None)
    for number, name in enumerate(("ens1f0", "ens1f1", "eno1", "fixed0", "ens1f0v0")):
        nic(tree, name, f"0000:18:00.{number}", 0)
    for path in ("ens1f0v0/device/physfn", "bond0/lower_ens1f0", "bond0/lower_ens1f1", "bond0.7/lower_bond0"):
        tree.write(f"/sys/class/net/{path}")
    for name in MOST:
        tree.write(f"/sys/class/net/{name}/carrier", "1\n")
    tree.write("/usr/sbin/ethtool")
    return QuietHost(tree, Ethtool(tree), monkeypatch)


@pytest.mark.parametrize(
    ("declared", "counts"),
    [
        ({"ens1f0": "platform", "ens1f1": "application"}, {"ens1f0": 2, "ens1f1": 6}),
        ({"18:00.1": "3"}, {"ens1f1": 3}),
        ({"bond0.7": 4, "ens1f1": 5}, {"ens1f0": 4, "ens1f1": 5}),
        ({"*": 2, "ens*": 6}, {"ens1f0": 6, "ens1f1": 6, "eno1": 2}),
        ({"*": 6}, {"ens1f0": 6, "ens1f1": 6}),
    ],
)
def test_each_nic_gets_its_count_and_then_has_no_step(host, declared, counts):
    assert "nic-queues-differ" in host.info(nic_queues=declared)["findings"]
    host.converge(nic_queues=declared)
    assert host.machine.changed == {name: {"combined": count} for name, count in counts.items()}
    assert (host.steps(), "nic-queues-differ" in host.info()["findings"]) == ({}, False)


def test_it_needs_consent_and_irqs_are_placed_after_it_even_if_they_were_right(host):
    steps = host.steps(nic_queues={"veth0": 2})
    assert list(steps)[:2] == ["nic_queues", "irqs"]
    assert steps["nic_queues"]["needs"] == ["link_reset"]
    assert steps["nic_queues"]["diff"][0]["after"] == "queues veth0: rx 2 tx 2\n"


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"eno1": "application"}, "asks for 6 queues, and eno1 can have at most 4"),
        ({"fixed0": 1}, "no queues to change on fixed0"),
        ({"eth9": 1}, '"eth9", which is no NIC of this host'),
        ({"eno1": "isolated"}, "there is no isolated CPU"),
    ],
)
def test_what_a_nic_cannot_have_is_refused_in_the_plan(host, declared, message):
    with pytest.raises(Refusal, match=message):
        host.steps(nic_queues=declared)


@pytest.mark.parametrize("value", [["eth0"], {"eth0": 0}, {"eth0": True}, {"eth0": "all"}, {1080.0: 2}])
def test_bad_input_is_named(value):
    with pytest.raises(Refusal, match=r"^coresplit_nic_queues.* is not a"):
        read_option(value, "coresplit_nic_queues")


@pytest.mark.parametrize(("fault", "message"), [("refuses", "RSS table"), ("no link", "had no link for 60 seconds")])
def test_a_failure_leaves_the_old_count_and_the_bonds_other_member_alone(host, fault, message):
    host.machine.fault = fault
    with pytest.raises(Failure, match=message):
        host.converge(nic_queues={"bond0": 2})
    assert (host.machine.changed, record.load(host.machine).originals) == ({}, {})
    assert {command[2] for command in host.machine.commands if "-L" in command} == {"ens1f0"}


@pytest.mark.parametrize("options", [{"nic_queues": {}}, {"manage": ["quota"]}])
def test_a_nic_that_is_no_longer_managed_goes_back_with_consent(host, options):
    host.converge(nic_queues={"eno1": 2})
    assert host.steps(**options)["nic_queues"]["needs"] == ["link_reset"]
    host.converge(**options)
    assert host.machine.changed == {}


def test_reset_needs_consent_too(host):
    host.converge(nic_queues={"eno1": 2})
    with pytest.raises(Refusal, match="needs link_reset"):
        host.reset()
    assert (host.reset(allow=["link_reset"]), host.machine.changed) == ([], {})


def test_the_boot_service_sets_them_but_resets_no_link_over_someones_later_choice(host):
    host.converge(nic_queues={"eno1": 2, "veth0": 2})
    host.tree.write(BOOT_ID, "second\n").path("/sys/class/net/veth0").rename(host.tree.path("/gone"))
    host.machine.counts = dict(MOST)
    assert (host.run_boot_service(), host.machine.changed) == ([], {"eno1": {"combined": 2}})
    host.machine.counts["eno1"] = {"combined": 3}
    assert (host.run_boot_service(), host.machine.changed) == ([], {"eno1": {"combined": 3}})


def test_tuned_is_a_rival_only_where_queues_are_declared(host):
    host.run_tuned(own="[net]\nchannels=combined 8\n")
    assert "nic-queues-rival" in host.info(nic_queues={"eno1": 2})["findings"]
    assert "nic-queues-rival" not in host.info()["findings"]


def test_a_snapshot_stands_for_ethtool_in_a_capture(host, monkeypatch):
    declared = {"bond0": 2, "veth0": 4}
    step = host.steps(nic_queues=declared)["nic_queues"]
    monkeypatch.undo()
    host.tree.write(ethtool.SNAPSHOT, ethtool.Nics(host.machine).snapshot(declared))
    assert step in audit(host.tree.root, manage=["irqs"], nic_queues=declared)["steps"]


def test_a_host_without_ethtool_is_told_to_install_it(host):
    host.tree.path("/usr/sbin/ethtool").unlink()
    host.tree.write(ethtool.SNAPSHOT, ethtool.Nics(host.machine).snapshot(()))
    with pytest.raises(Refusal, match="Install the package ethtool"):
        host.steps(nic_queues={"eno1": 2})

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import module
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import state
from support.boot_loaders import Debian
from support.cases import audit, capture
from support.low_latency import RIGHT, call

LAYOUT = {**RIGHT, "manage": [], "vswitch_cores": {"ens2f0": 1}, "isolated_cpus": "6-7"}


@pytest.fixture(autouse=True)
def grub(tree):
    return Debian(tree)


def steps(tree, **params):
    return audit(tree.root, **{**LAYOUT, **params})["steps"]


@pytest.mark.parametrize(
    ("functions", "line"),
    [
        ("isolated", "isolcpus=managed_irq,domain,6-7 nohz_full=6-7 rcu_nocbs=6-7 irqaffinity=0-1"),
        ("Isolated, vswitch", "isolcpus=managed_irq,domain,4-7 nohz_full=4-7 rcu_nocbs=4-7 irqaffinity=0-1"),
        ("application isolated", "isolcpus=managed_irq,2-3,6-7 nohz_full=2-3,6-7 rcu_nocbs=2-3,6-7 irqaffinity=0-1"),
    ],
)
def test_isolation_follows_the_layout_and_the_reboot_comes_last(tree, functions, line):
    record, boot = steps(tree, boot_isolation=functions, boot_arguments="a=1,2 b")

    assert record["stage"] == "state"
    assert (boot["args"]["arguments"], boot["needs"]) == ([*line.split(), "a=1,2", "b"], ["reboot"])


@pytest.mark.parametrize(("release", "count"), [("6.1.0-40-amd64", "0:1,1:2"), ("5.14.0-570.el9.x86_64", "3")])
def test_gigantic_pages_wait_for_the_boot_and_small_ones_do_not(tree, release, count):
    tree.write("/proc/sys/kernel/osrelease", release)

    pages, _record, boot = steps(tree, boot_arguments=[], hugepages={"2Mi": 4, "1Gi": {0: 1, 1: 2}})

    assert pages["args"] == {"pages": {"2Mi": {"0": 2, "1": 2}}}
    assert boot["args"]["arguments"] == ["hugepagesz=1G", f"hugepages={count}"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"boot_isolation": ["platform"]}, "housekeeping"),
        ({"boot_isolation": ["application"], "platform_cpus": "2-3"}, "CPU 0, which boots the host"),
        ({"boot_isolation": ["isolated"], "boot_arguments": ["nohz_full=3"]}, '"nohz_full=3", which boot_isolation'),
        ({"boot_arguments": [], "hugepages": {"1Gi": 16}}, "Ask for fewer pages"),
        ({"boot_arguments": [{"a": 1}]}, "not a list of texts"),
    ],
)
def test_refusals(tree, params, message):
    with pytest.raises(Refusal, match=message):
        steps(tree, **params)


def test_the_audit_tells_unwritten_from_pending_from_right_on_a_host_and_its_capture(tree, grub, tmp_path_factory):
    declared = {**LAYOUT, "boot_isolation": ["isolated"], "boot_arguments": ["skew_tick=1"], "reboot": "later"}
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"

    def found():
        archive.write_bytes(capture(tree.root))
        live, copied = (
            {name for name in audit(root, **declared)["findings"] if "boot" in name} for root in (tree.root, archive)
        )
        assert live == copied
        return live

    assert found() == {"boot-arguments-change-pending"}
    call(module.run, grub, steps(tree, **declared)[0]["args"])
    call(state.run, grub, {"declaration": declared})
    assert found() == {"reboot-pending"}
    grub.reboot()
    assert found() == set()

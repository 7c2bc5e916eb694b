import gzip
import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import module, proof
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import state as boot_state
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.boot_loaders import Debian
from support.cases import audit, capture
from support.low_latency import RIGHT, call

GOOD = {**RIGHT, "manage": [], "isolated_cpus": "6-7", "boot_isolation": ["isolated"], "boot_arguments": ["a=1"]}


@pytest.fixture
def grub(tree):
    return Debian(tree)


def boot_steps(grub, **declared):
    return [step for step in audit(grub.root, **declared)["steps"] if step["module"] == "boot_arguments"]


def arm(grub, declared):
    """Returns the second call, for after the reboot."""
    steps = audit(grub.root, **declared)["steps"]
    for step in steps[:-1]:
        call(state.run, grub, step["args"])
    args = {**steps[-1]["args"], "allow": ["reboot"]}
    assert call(module.run, grub, args)[0]["trial"] == "armed"
    grub.reboot()
    return lambda: call(module.run, grub, args)[0]


def panic(grub, declared):
    conclude = arm(grub, declared)
    grub.reboot()
    with pytest.raises(Failure, match="failed their trial"):
        conclude()


@pytest.mark.parametrize(
    "change",
    [
        {"boot_arguments": ["rdinit=/bin/true"]},
        {"boot_isolation": ["isolated", "application"]},
        {"hugepages": {"1Gi": {1: 2}}},
        {"isolated_cpus": "4-7"},
    ],
)
@pytest.mark.parametrize("was_converged", [True, False])
def test_what_failed_is_tried_again_only_when_asked_for(grub, change, was_converged):
    if was_converged:
        arm(grub, GOOD)()

    panic(grub, {**GOOD, **change})

    assert [step["module"] for step in audit(grub.root)["steps"] if step["module"] != "cpu_split_state"] == []
    assert record.load(grub).applied.options.get("boot_arguments") == (["a=1"] if was_converged else None)
    assert boot_steps(grub, **{**GOOD, **change})[0]["needs"] == ["reboot"]


def test_going_back_never_leads_to_arguments_that_failed(grub):
    arm(grub, GOOD)()
    panic(grub, {**GOOD, "boot_arguments": ["bad=1"]})
    panic(grub, {**GOOD, "boot_arguments": ["bad=2"]})
    arm(grub, {**GOOD, "boot_arguments": ["a=2"]})()

    assert call(reset.run, grub, {}, check=True)[0]["previous"]["boot_arguments"] == ["a=1"]


def test_cpus_whose_isolation_failed_are_a_finding(grub):
    arm(grub, GOOD)()
    panic(grub, {**GOOD, "isolated_cpus": "4-7"})

    assert "failed their trial" in audit(grub.root)["findings"]["boot-arguments-differ"]["evidence"][-1]


def test_a_trial_that_fell_back_with_no_controller_is_closed_without_a_reboot(grub):
    arm(grub, GOOD)()
    arm(grub, {**GOOD, "boot_arguments": ["bad=1"]})
    grub.reboot()

    (step,) = boot_steps(grub)
    session = call(module.run, grub, step["args"])[1]

    assert step["needs"] == []
    assert "bad=1 failed their trial" in session.warnings[0]
    assert audit(grub.root)["steps"] == []


def test_the_kubelets_log_of_the_trial_boot_is_quoted_after_the_fall_back(grub, kubelet_faults, monkeypatch):
    line = b'E0101 00:00:09.1 700 run.go:72] "command failed" err="dial unix /run/containerd/containerd.sock"\n'
    answer = grub.run
    monkeypatch.setattr(
        grub, "run", lambda command, **rest: line if command[0] == "journalctl" else answer(command, **rest)
    )
    conclude = arm(grub, GOOD)
    kubelet_faults.append("the kubelet did not start within 300 seconds")

    with pytest.raises(Failure, match=r"(?s)did not start.*containerd\.sock"):
        conclude()
    assert b"containerd.sock" not in gzip.decompress(capture(grub.root))
    grub.reboot()
    monkeypatch.setattr(proof, "kubelet_log", lambda _machine: "")
    with pytest.raises(Failure, match=r"(?s)did not start.*came back.*containerd\.sock"):
        conclude()


@pytest.mark.parametrize("before", ["0", "10", "-1"])
def test_a_trial_that_passed_puts_kernel_panic_back_and_says_so(grub, tree, before):
    tree.write("/proc/sys/kernel/panic", before)

    note = arm(grub, GOOD)()["note"]

    assert grub.value("/proc/sys/kernel/panic") == before
    assert "was rebooted" in note
    assert f"kernel.panic is {before}, as it was before" in note


@pytest.mark.parametrize("meanwhile", [None, ["b=1"], []])
def test_after_reset_a_reboot_is_pending_until_the_next_boot(grub, tmp_path_factory, meanwhile):
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    arm(grub, GOOD)()
    grub.reboot()
    if meanwhile is not None:
        call(module.run, grub, {"arguments": meanwhile, "reboot": "later"})

    assert "A reboot is pending" in call(reset.run, grub, {})[1].warnings[-1]

    archive.write_bytes(capture(grub.root))
    for root in (grub.root, archive):
        findings = audit(root, plan=False)["findings"]
        assert "nohz_full=6-7" in findings["reboot-pending"]["evidence"][0]
        assert "boot-arguments-differ" not in findings
    grub.reboot()
    assert "reboot-pending" not in audit(grub.root, plan=False)["findings"]


def test_nothing_is_pending_after_a_reset_of_arguments_that_never_booted(grub, tree):
    call(module.run, grub, {"arguments": ["a=1"], "reboot": "later"})
    call(reset.run, grub, {})

    assert not [path for path in tree.snapshot() if "coresplit" in path]


def test_the_same_arguments_after_a_reset_need_no_reboot(grub):
    arm(grub, {**GOOD, "boot_isolation": []})()
    call(reset.run, grub, {})

    assert not call(module.run, grub, {"arguments": ["a=1"]})[0]["reboot_pending"]


def test_version_1_of_the_stored_arguments_opens_whole(grub, tree):
    trial = {"arguments": ["b=1"], "dropped": ["a=1"], "armed_in": "first", "had_kubelet": True, "fault": "why"}
    stored = {"version": 1, "arguments": ["a=1"], "replaced": ["nohz_full=3"], "pending_in": "x", "trial": trial}
    tree.write(boot_state.PATH, json.dumps(stored))

    tried = boot_state.Trial(("b=1",), ("a=1",), "first", True, "why")
    assert boot_state.load(grub) == boot_state.State(("a=1",), ("nohz_full=3",), "x", tried)

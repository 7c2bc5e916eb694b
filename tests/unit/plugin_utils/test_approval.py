"""Real plans, of hosts that change between the approval and the run."""

import codecs
import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.plugin_utils._approval import read_approval, require_still_approved
from ansible_collections.coresplit.aio.plugins.plugin_utils._plan import Plan
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.plan import planned
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import as_json, bare
from support.cases import audit, kubeadm
from support.planned_hosts import restart, step, survey
from support.playbooks import CHECKOUT
from support.pods import PodTree
from support.reports import TIME

RELEASED = CHECKOUT / "tests/released"
SPLIT = {"platform_cpus": "0-1", "platform_memory": "1Gi", "cfs_quota": "disabled"}


def read(tree, **options):
    info = audit(tree.root, **options)
    return {**info, "findings": list(info["findings"].values())}


@pytest.fixture
def pods(tree):
    pods = PodTree(tree.cpus().memory())
    pods.add("web", "shop")
    tree.cgroup("/system.slice", {"cpuset.cpus": "", "cpuset.cpus.effective": "0-7"})
    kubeadm(
        tree.process(1, "systemd", "0-7", "/init.scope", parent=0),
        "--cpu-cfs-quota=false --system-reserved=memory=1Gi",
        on="0-7",
    )
    return pods


@pytest.fixture
def approve(tmp_path):
    def approve(info, allow=("kubelet_restart",), **fields):
        entry = {**planned("a", None, Plan(info, allow)), **fields}
        (tmp_path / "plan.json").write_text(as_json([entry], TIME, kind="plan", goal="converge"))
        return read_approval(str(tmp_path / "plan.json"), "converge", "a")

    return approve


def beyond(approval, info, site=None, **fields):
    return list(approval.differences(Plan(info, **fields), site))


def test_any_part_of_the_plan_may_be_done_already(tree, pods, approve):
    info = read(tree, **SPLIT)
    approval = approve(info)

    assert len(info["steps"]) > 2
    for done in range(len(info["steps"]) + 1):
        assert beyond(approval, {**info, "steps": info["steps"][done:]}) == []


def test_a_pod_that_came_holds_nobody_though_it_brings_a_step(tree, pods, approve):
    before = read(tree, **SPLIT)
    pods.add("late", "shop", quota=50000, containers={"app": {"quota": 50000}})
    now = read(tree, **SPLIT)

    assert {each["stage"] for each in now["steps"]} - {each["stage"] for each in before["steps"]} == {"lift"}
    assert beyond(approve(before), now) == []
    assert beyond(approve(now), before) == []


@pytest.mark.parametrize(
    ("edit", "difference"),
    [
        ({"platform_cpus": "0-3"}, "platform is now 0-3, and was 0-1."),
        ({"platform_memory": "2Gi"}, "platform_memory is now 2Gi, and was 1Gi."),
        ({"exempt_units": ["a.service"]}, "exempt_units is now a.service, and was ovs-vswitchd.service"),
        ({"metrics_file": "/var/lib/x/y.prom"}, "metrics_file is now /var/lib/x/y.prom, and was unset."),
    ],
)
def test_an_edited_inventory_holds_the_host(tree, pods, approve, edit, difference):
    approval = approve(read(tree, **SPLIT))

    with pytest.raises(Refusal, match="Held, with nothing changed") as held:
        approval.require(Plan(read(tree, **{**SPLIT, **edit})), None, held=True)

    assert difference in str(held.value)
    assert held.value.details["held"]


def test_a_narrow_run_is_within_the_whole_plan_and_not_the_other_way_round(tree, pods, approve):
    whole, narrow = read(tree, **SPLIT), read(tree, **SPLIT, only=["daemons"])

    assert beyond(approve(whole), narrow, areas=["daemons"]) == []
    assert any("Restart the kubelet" in line for line in beyond(approve(narrow), whole))


def written(text):
    return [{"before_header": "/etc/x", "after_header": "/etc/x", "before": "", "after": text}]


@pytest.mark.parametrize(
    ("then", "now", "difference"),
    [
        ([restart()], [restart(), step("irqs")], 'The step "Run the irqs stage" is new.'),
        ([], [step("irqs")], 'The step "Run the irqs stage" is new.'),
        ([restart()], [restart(timeout=9)], 'In the step "Run the kubelet stage", timeout is now 9, and was unset.'),
        ([restart(diff=written("a=1"))], [restart(diff=written("a=2"))], "/etc/x now gets a=2, and was to get a=1"),
        ([{**restart(), "summary": "Use 0"}], [{**restart(), "summary": "Use 1"}], 'The step "Use 0" is now "Use 1".'),
        ([{**restart(), "summary": "Use 0 (was 1)"}], [{**restart(), "summary": "Use 0. It costs 5Mi"}], None),
        ([restart()], [restart("reboot")], "It now needs the consent reboot."),
        ([restart(pods=["a"])], [restart(pods=["b"])], "Pod shop/b (will not fit) is now at risk."),
        ([restart(pods=["a-x2x4z"])], [restart(pods=["a-x2x4z", "a-b7k9q"])], "shop/a-b7k9q"),
        ([restart(pods=["a-x2x4z"])], [restart(pods=["a-b7k9q"])], None),
        ([restart("pod_disruption", pods=["a"])], [restart("pod_move")], None),
        (
            [step("pods", cgroups=[{"cpus": "0"}])],
            [step("pods", cgroups=[{"cpus": "0", "keep_pinned": ["a/b"]}])],
            None,
        ),
    ],
)
def test_what_goes_beyond_a_plan(approve, then, now, difference):
    found = beyond(approve(survey(*then), allow=["kubelet_restart", "reboot"]), survey(*now))

    assert [difference in line for line in found] == ([True] if difference else [])


def test_a_pod_that_only_might_fail_is_not_approved_to_fail(approve):
    may = restart(pods=["a"])
    may["affected_pods"][0]["reason"] = "may fail"

    assert beyond(approve(survey(restart(pods=["a"]))), survey(may)) == []
    assert beyond(approve(survey(may)), survey(restart(pods=["a"]))) == [
        "Pod shop/a (will not fit) was only said to be at risk."
    ]


def test_a_consent_that_depends_on_the_moment_counts_if_the_plan_gave_it(approve):
    calm, loaded = survey(restart()), survey(restart("platform_overload"))

    assert beyond(approve(calm), loaded) == ["It now needs the consent platform_overload."]
    assert beyond(approve(calm, allow=["platform_overload"]), loaded) == beyond(approve(loaded), calm) == []


def test_a_pair_stays_as_safe_as_it_was_approved(approve):
    info = survey(restart())
    approval = approve(info, site="x")

    assert beyond(approval, info) == ["Its site is now unset, and was x."]
    assert beyond(approval, info, "x", allow=["degraded_peer"]) == ["It now has the consent degraded_peer."]
    assert approval.limit(["kubelet_restart", "pod_disruption", "reboot"]) == ["kubelet_restart"]


def test_a_host_that_waited_is_judged_again(approve):
    member = {"allow": [], "site": None}
    result = {"approval": vars(approve(survey(restart()))), "member": member, "areas": ["kubelet"], "run": "r"}

    require_still_approved(result, survey(restart()))
    with pytest.raises(Refusal, match="shop/late") as held:
        require_still_approved(result, survey(restart(pods=["late"])))
    assert held.value.details["held"] == "r"


def test_a_host_that_was_not_planned_is_held(tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(as_json([bare("a", TIME, "unreachable", "No answer.")], TIME))
    a, b = (read_approval(str(path), "converge", name) for name in "ab")

    assert beyond(a, survey(restart())) == ["The plan has no steps for the host, which was unreachable then."]
    assert beyond(a, survey()) == []
    assert beyond(b, survey()) == ["The host is not in that plan."]


@pytest.mark.parametrize("saved", [str.encode, lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()])
def test_a_plan_of_release_1_1_0_approves_its_steps_and_no_others(tmp_path, saved):
    text = (RELEASED / "1.1.0/plan.json").read_text()
    (tmp_path / "plan.json").write_bytes(saved(text))
    approval, (then,) = (
        read_approval(str(tmp_path / "plan.json"), "converge", "controller-0"),
        json.loads(text)["hosts"],
    )
    steps = [{**step("pods"), **each, "summary": f"Reworded: {each['summary']}"} for each in then["steps"][:2]]

    assert beyond(approval, {**then, "steps": [*steps, {**step("state"), **then["steps"][2]}]}) == []
    assert beyond(approval, {**then, "steps": [restart()]})[0] == 'The step "Run the kubelet stage" is new.'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read (No such file or directory)"),
        (b"", "is not valid JSON"),
        (b"\xff\x00\x01", "is not valid JSON"),
        (b"[]", "it has no version"),
        (b'{"version": 1, "hosts": [7]}', "it has no list of hosts"),
        (b'{"version": 2, "hosts": []}', "has version 2, from a newer release"),
        (b'{"version": 1, "kind": "run", "hosts": []}', "is another kind of report"),
        ((RELEASED / "1.0.0/audit.json").read_bytes(), "is another kind of report"),
        (b'{"version": 1, "goal": "reset", "hosts": []}', "is a plan for reset, and this is a converge"),
        (as_json([{**bare("a", TIME, "pending", ""), "steps": [{}]}], TIME).encode(), "has a damaged entry"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_plan_is_refused_by_name(tmp_path, content, cause):
    path = tmp_path / "approved.json"
    if content is not None:
        path.write_bytes(content)

    with pytest.raises(Refusal) as refusal:
        read_approval(str(path), "converge", "a").require(Plan(survey(restart())), None, held=True)

    assert (str(path) in str(refusal.value), cause in str(refusal.value), refusal.value.details) == (True, True, {})

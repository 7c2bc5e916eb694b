"""The guard: which plans are weighed, what counts, and what a refusal says."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.overload import concern
from ansible_collections.coresplit.aio.plugins.module_utils._core.demand import DAEMON, POD, Share, Usage
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.history import HOUR, History, Hour
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import PLANNING
from ansible_collections.coresplit.aio.plugins.module_utils._engine import info, state
from ansible_collections.coresplit.aio.plugins.module_utils._host.sizing import history
from ansible_collections.coresplit.aio.plugins.module_utils._system.lock import Run
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from ansible_collections.coresplit.aio.plugins.plugin_utils._plan import Plan
from support.cases import audit, capture, kubeadm, unchecked_ids
from support.kernels import Kernel
from support.low_latency import call
from support.pods import PodTree

MI = 1 << 20
HOG = "/system.slice/hog.service"
POOLS = {"pod_placement": "pools"}


class Load:
    """Stands in for the sample of a live host."""

    def __init__(self):
        self.hog, self.memory, self.pods, self.samples = 0.1, 300 * MI, {}, 0

    def measure(self, machine, roster, seconds):
        assert seconds == 0, "A tree must not be waited for."
        self.samples += 1
        pods = [Share(title, POD, demand=self.pods.get(title, 0), memory=8000 * MI) for title in roster.pods.values()]
        return Usage(2, (Share("hog.service", DAEMON, demand=self.hog, memory=self.memory), *pods))


@pytest.fixture
def load(monkeypatch):
    made = Load()
    monkeypatch.setattr(concern, "measure", made.measure)
    return made


def build(tree, platform=None, memory="1Gi", pod_cpus=None, **recorded):
    """A host that nobody has split, or with `platform` one that was converged."""
    pods, cpus = PodTree(tree.cpus().memory()), platform or "0-7"
    pods.add("web", "shop", "BestEffort")
    pods.add("dns", "kube-system", "BestEffort", cpus=pod_cpus)
    for path in ("/system.slice", HOG):
        tree.cgroup(path, {"cpuset.cpus": platform or "", "cpuset.mems": "", "memory.min": 0})
    tree.process(300, "hog", cpus, HOG)
    kubeadm(tree, f"--reserved-cpus={platform} --system-reserved=memory={memory}" if platform else "", on=cpus)
    if platform:
        declaration = {"platform_cpus": platform, "platform_memory": memory, **recorded}
        call(state.run, Kernel(tree), {"declaration": declaration})
    return tree


def overloads(root, **options):
    """By stage."""
    steps = audit(root, **options)["steps"]
    assert all(bool(step["overload"]) == ("platform_overload" in step["needs"]) for step in steps)
    return {step["stage"]: " ".join(step["overload"]) for step in steps if step["overload"]}


def test_an_ordinary_host_needs_only_the_default_consent(tree, load):
    result = audit(build(tree).root)
    assert (Plan(result).needs, load.samples) == (["kubelet_restart"], 1)
    assert "platform-overload" not in unchecked_ids(result)


def test_busy_daemons_are_named_in_the_refusal_and_nowhere_that_plans_are_compared_by(tree, load):
    calm = audit(build(tree).root)["steps"]
    load.hog = 3
    result = audit(tree.root)

    with pytest.raises(Refusal) as refusal:
        Plan(result, ["kubelet_restart"]).require_consent()
    assert str(refusal.value).endswith(
        "Daemons needed 3.00 CPUs in a sample of 2 seconds, which is over 90% of the platform's 2 CPUs. Busiest: "
        "hog.service (3.00 CPUs). Lower that load, or give the platform 2 cores. To go ahead, set coresplit_allow: "
        "[kubelet_restart, platform_overload]."
    )
    Plan(result, ["kubelet_restart", "platform_overload"]).require_consent()
    for key in ("summary", "args", "warnings", "diff"):
        assert [step[key] for step in result["steps"]] == [step[key] for step in calm]
    assert overloads(tree.root, platform_cores=2) == {}


@pytest.mark.parametrize(("run", "samples"), [(PLANNING, 1), ("read", 0), ("5eed1234", 0)])
def test_only_the_read_that_plans_a_run_takes_a_sample(tree, load, run, samples):
    info.run(Session(build(tree).machine(), check_mode=True, run=Run(run, "")), {"root": str(tree.root)})
    assert load.samples == samples


def test_an_audit_is_not_guarded(tree, load):
    audit(build(tree).root, plan=False)
    assert load.samples == 0


@pytest.mark.parametrize(
    "change",
    [{}, {"platform_cpus": "0-5"}, {"platform_cpus": "4-7"}, {"platform_memory": "2Gi"}, {"isolated_cpus": "6-7"}],
    ids=str,
)
def test_a_platform_that_stays_grows_or_moves_takes_no_sample(tree, load, change):
    load.hog, load.memory = 20, 8000 * MI
    assert (overloads(build(tree, "0-3").root, **change), load.samples) == ({}, 0)


@pytest.mark.parametrize(("only", "stage"), [(None, "daemons"), (["daemons"], "daemons"), (["kubelet"], "kubelet")])
def test_a_platform_that_loses_cpus_is_weighed(tree, load, only, stage):
    load.hog = 3
    assert list(overloads(build(tree, "0-3").root, platform_cpus="0-1", only=only)) == [stage]


def test_a_daemon_that_has_escaped_is_weighed_before_it_is_confined(tree, load):
    load.hog = 3
    build(tree, "0-1").cgroup("/batch.slice", {"cpuset.cpus": ""}).process(301, "job", "6", "/batch.slice")
    assert list(overloads(tree.root)) == ["daemons"]


def test_daemons_that_the_watcher_will_confine_later_are_weighed_now(tree, load):
    load.hog = 3
    tree.write("/etc/platform/platform.conf", "nodetype=controller\nsystem_mode=simplex\n")
    tree.write("/etc/platform/.task_affining_incomplete")
    assert list(overloads(build(tree).root)) == ["state"]


@pytest.mark.parametrize(
    ("options", "busy", "is_refused"),
    [
        (POOLS, "kube-system/dns", True),
        (POOLS, "shop/web", False),
        ({**POOLS, "platform_pods": ["shop"]}, "shop/web", True),
        ({"labels": {"openstack-compute-node": "enabled"}}, "shop/web", True),
    ],
)
def test_pods_count_where_they_are_put_on_the_platform(tree, load, options, busy, is_refused):
    load.pods = {busy: 3}
    found = overloads(build(tree, "0-1").root, **options)
    assert (load.samples, list(found)) == (1, ["pods"] * is_refused)
    assert all(f"Busiest: {busy} (3.00 CPUs), hog.service" in text for text in found.values())


def test_floating_pods_do_not_count_even_while_they_are_trapped_there(tree, load):
    load.pods = {"kube-system/dns": 3}
    assert overloads(build(tree, pod_cpus="0-1").root) == {}


def test_pooled_pods_count_in_a_run_that_leaves_them_alone(tree, load):
    load.pods = {"kube-system/dns": 3}
    build(tree, "0-3", pod_cpus="0-3", **POOLS)
    assert "kube-system/dns" in overloads(tree.root, platform_cpus="0-1", only=["daemons"])["daemons"]


@pytest.mark.parametrize("platform", [None, "0-1"])
def test_too_little_memory_is_refused_and_pods_do_not_count(tree, load, platform):
    build(tree, platform)
    assert overloads(tree.root, platform_memory="512Mi", **POOLS) == {}
    assert overloads(tree.root, platform_memory="16Mi") == {
        "kubelet": "Daemons hold 300 MiB of memory that cannot be reclaimed, which is over the platform's 16Mi. "
        "Largest now: hog.service (300 MiB). Lower that use, or set platform_memory: 512Mi."
    }


def test_a_small_reservation_that_is_only_kept_refuses_nothing(tree, load):
    kubeadm(build(tree), "--system-reserved=memory=200Mi", on="0-7")
    assert overloads(tree.root) == {}
    assert list(overloads(tree.root, platform_memory="200Mi")) == ["daemons"]


def test_a_protection_that_shrinks_is_weighed_where_the_kubelet_is_another_tools(tree, load):
    build(tree, "0-1", manage=["daemons"], protect_platform_memory=True)
    assert list(overloads(tree.root, platform_memory="16Mi")) == ["protect-memory"]


def captured(tree, folder, busy_hours):
    hours = [
        Hour(n * HOUR, cpu, cpu, 0, int(cpu * 500 * MI), (Share("backup\x1b.service", DAEMON, demand=cpu),))
        for n, cpu in enumerate([0.2] * 5 + [3] * busy_hours)
    ]
    tree.write(history.PATH, history.as_text(History(tuple(hours))))
    (folder / "host.tar.gz").write_bytes(capture(tree.root))
    return folder / "host.tar.gz"


def test_a_capture_is_weighed_by_its_history(tree, tmp_path_factory):
    copy = captured(build(tree, "0-3", "2Gi"), tmp_path_factory.mktemp("capture"), busy_hours=3)
    found = overloads(copy, platform_cpus="0-1", platform_memory="1Gi")
    assert "Busiest: backup\\x1b.service (3.00 CPUs)" in found["daemons"]
    assert "held 1.5 GiB of memory that cannot be reclaimed in at least 3 hours" in found["kubelet"]


def test_one_busy_hour_refuses_nothing(tree, tmp_path_factory):
    copy = captured(build(tree, "0-3", "2Gi"), tmp_path_factory.mktemp("capture"), busy_hours=1)
    assert overloads(copy, platform_cpus="0-1", platform_memory="1Gi") == {}
    assert "platform-overload" not in unchecked_ids(audit(copy, platform_cpus="0-1"))


def test_a_copy_with_no_history_is_unchecked(tree):
    assert "platform-overload" in unchecked_ids(audit(build(tree).root))

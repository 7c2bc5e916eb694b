"""With no variables, no reservation falls, and nothing loses its pinned CPUs or its memory without being named.

Each plan is carried out on a generated host. What that did is read from the host, never from the plan.
"""

import shutil
from collections import Counter

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpusets
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.masks import module as masks
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import results, state
from hypothesis import HealthCheck, Phase, given, seed, settings
from support.cases import audit
from support.generated_hosts import ALL, RESIDENT_KINDS, GeneratedHost, Reserved, cpu_ids, sketches
from support.kubelets import CHECKPOINT
from support.low_latency import call
from support.trees import Tree

HOSTS = 120
SETTING_MASKS = {"cpu_affinity": masks.run, "cpu_split_state": state.run}
SITUATIONS = (
    "v1",
    "v2",
    "pools",
    "static policy",
    "huge pages",
    "nothing reserved",
    "more memory reserved than the default",
    "more CPUs reserved than the default",
    *(
        f"{field} in a {place}"
        for field in ("systemReserved", "kubeReserved")
        for place in ("config", "drop-in", "flag")
    ),
    *RESIDENT_KINDS,
    "pod pinned by thread",
    "pod pinned by cpuset",
    "daemon pinned",
    "goes ahead with the default consents",
    "needs a further consent",
    "the kubelet restarts",
    "a pin is lost",
    "a pin is kept",
    "memory is lost",
)

pytestmark = pytest.mark.xdist_group("safe_by_default")


def carry_out(host, steps):
    for step in steps:
        if step["module"] == "cgroup_cpuset":
            call(cpusets.run, host, step["args"])
        elif step["stage"] == "state":
            call(state.run, host, step["args"])
        elif step["module"] in SETTING_MASKS:  # They use a system call, which a tree does not have.
            for change in call(SETTING_MASKS[step["module"]], host, step["args"], check=True)[1].changes:
                pid, _, tids = change.target.split(":")
                threads = host.masks[int(pid)]
                threads.update(dict.fromkeys(map(int, tids.split(",")) if tids else threads, cpu_ids(change.after)))
        elif step["module"] == "kubelet_reserved":
            for change in (change for change in step["changes"] if change.kind == "file"):
                if change.after is None:
                    host.tree.path(change.target).unlink()
                else:
                    host.tree.write(change.target, change.after)
        else:
            pytest.fail(f"With no variables, the plan has this step: {step['summary']}")
        host.settle()


def words_of(steps):
    """What an operator reads. A line in a diff names nothing."""
    pods = [f"{pod['namespace']}/{pod['name']}" for step in steps for pod in step["affected_pods"]]
    return "\n".join([*pods, *(text for step in steps for text in (step["summary"], *step["warnings"]))])


def fallen(before, after):
    amounts = [name for name, amount in before.amounts.items() if after.amounts[name] < amount]
    return amounts + (["CPUs"] if after.cpus < before.cpus or not before.listed <= after.listed else [])


def lost_cpus(host, claim, reserved):
    # The CPU manager places it afresh, or cannot keep it on a reserved CPU.
    if claim.kind == "exclusive pod" and (not host.tree.path(CHECKPOINT).exists() or claim.cpus & reserved.listed):
        return claim.cpus
    return claim.cpus - host.runs_on(claim.pid, claim.tid)


def situations_of(host, reserved):
    sketch = host.sketch
    facts = {
        "static policy": sketch.static,
        "huge pages": sketch.pages,
        "nothing reserved": not sketch.reservations,
        "more memory reserved than the default": reserved.amounts["memory"] > 2 << 30,
        "more CPUs reserved than the default": reserved.cpus > 2,
        "daemon pinned": any("daemon pinned" in claim.kind for claim in host.claims),
    }
    places = (f"{field} in a {place}" for field, (_, place) in sketch.reservations.items())
    kinds = (*sketch.residents, *(claim.kind for claim in host.claims))
    return {sketch.cgroups, sketch.earlier_run, *places, *kinds, *(name for name, is_so in facts.items() if is_so)}


def try_host(tree, sketch):
    """The situations that it met, and each broken promise as its kind and its particulars."""
    host = GeneratedHost(tree, sketch)
    if sketch.earlier_run:
        carry_out(host, audit(tree.root, pod_placement=sketch.earlier_run)["steps"])
    host.add_workloads()
    before = Reserved.at_next_start(tree)
    try:
        steps = audit(tree.root)["steps"]
    except Refusal:  # Nothing is written.
        return {"refused"}, []
    met, needs = situations_of(host, before), {need for step in steps for need in step["needs"]}
    met.add("goes ahead with the default consents" if needs <= {"kubelet_restart"} else "needs a further consent")
    met.update(["the kubelet restarts"] if "kubelet_restart" in needs else [])

    carry_out(host, steps)

    after, words = Reserved.at_next_start(tree), words_of(steps)
    faults = [("reservation", f"{name}: {before} became {after}") for name in fallen(before, after)]
    for claim in host.claims:
        lost = lost_cpus(host, claim, after)
        met.update([] if claim.cpus == ALL else ["a pin is lost" if lost else "a pin is kept"])
        if lost and not any(name in words for name in claim.names):
            faults.append(("cpus", f"{claim.kind} loses CPUs {sorted(lost)}"))
    if sum(host.memory_used.values()) > host.pod_memory_limit():
        met.add("memory is lost")
        largest = [name for name, used in host.memory_used.items() if used == max(host.memory_used.values())]
        asking = words_of([step for step in steps if "pod_disruption" in step["needs"]])
        if not any(name in asking for name in largest):
            faults.append(("memory", f"pods use {host.memory_used}, and get {host.pod_memory_limit()}"))
    return met, [(kind, f"{fault}\n  on {sketch}\n  plan: {words!r}") for kind, fault in faults]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    met, faults, folder = Counter(), [], tmp_path_factory.mktemp("host")
    describe = results.describe_step

    @seed(16)
    @settings(max_examples=HOSTS, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(sketches())
    def try_each(sketch):
        shutil.rmtree(folder)
        situations, found = try_host(Tree(folder), sketch)
        met.update(situations)
        faults.extend(found)

    with pytest.MonkeyPatch.context() as patch:  # A result leaves out the files' text.
        patch.setattr(results, "describe_step", lambda step: {**describe(step), "changes": step.changes})
        patch.setattr("os.fsync", lambda descriptor: None)
        try_each()
    return met, faults


def assert_none(trials, kind):
    found = sorted((fault for each, fault in trials[1] if each == kind), key=len)
    assert len(found) == 0, "\n".join(found[:3])


def test_the_hosts_have_every_situation_and_few_are_refused(trials):
    met = trials[0]
    assert not {name: met[name] for name in SITUATIONS if met[name] < 2}
    assert met["refused"] < HOSTS / 5
    assert met["goes ahead with the default consents"] > HOSTS / 3


def test_no_reservation_falls(trials):
    assert_none(trials, "reservation")


def test_whatever_loses_a_cpu_that_it_chose_is_named(trials):
    assert_none(trials, "cpus")


def test_pods_that_lose_memory_in_use_are_named_and_need_consent(trials):
    assert_none(trials, "memory")

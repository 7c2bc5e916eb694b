"""An area that is taken out of `manage` is left whole or undone whole, and the plan says which."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.irqs import module as irqs
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpusets
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods import pool_file
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import DEFAULT_AREAS
from ansible_collections.coresplit.aio.plugins.module_utils._engine import state
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.cases import audit
from support.generated_hosts import ALL, GeneratedHost, PodSketch, Sketch
from support.low_latency import call

IRQ = "/proc/irq/24/smp_affinity_list"
RUN = {"cgroup_cpuset": cpusets.run, "irq_affinity": irqs.run, "cpu_split_state": state.run}
SPLIT = {"platform_cpus": "0-1", "vswitch_cpus": "6-7"}
RESERVED = {"reservedSystemCPUs": ("0-1,6-7", "flag"), "systemReserved": ({"memory": "1Gi"}, "flag")}
INIT, POD = 1, 3000


def converge(host, **options):
    steps = audit(host.root, **options)["steps"]
    for step in steps:
        if step["module"] in RUN:
            call(RUN[step["module"]], host, step["args"])
            host.settle()
    return steps


def converged(tree, cgroups, **options):
    driver = "systemd" if cgroups == "v2" else "cgroupfs"
    host = GeneratedHost(tree, Sketch(cgroups, driver, "", False, 0, RESERVED, {}, [PodSketch("shop", None, 1)], 0.1))
    tree.write("/proc/irq/default_smp_affinity", "ff\n").write(IRQ, "0-7\n").path("/proc/irq/24/eth0").mkdir()
    tree.write("/var/lib/dpkg/info/kubelet.list", "/usr/bin/kubelet\n")
    tree.write("/var/lib/dpkg/status", "Package: kubelet\nVersion: 1.32.4-1.1\n")  # It exempts no container from quota.
    host.add_workloads()
    converge(host, **SPLIT, **options)
    return host


def without(area):
    return [each for each in DEFAULT_AREAS if each != area]


def placement(host):
    return {"daemons": host.runs_on(INIT, INIT), "pods": host.runs_on(POD, POD), "irqs": host.value(IRQ)}


@pytest.mark.parametrize(
    ("cgroups", "options", "area", "outcome", "then"),
    [
        ("v2", {}, "kubelet", "left", {}),
        ("v2", {}, "quota", "left", {}),
        ("v2", {}, "daemons", "left", {}),
        ("v2", {}, "pods", "left", {}),
        ("v2", {}, "irqs", "undone", {"irqs": "0-7"}),
        ("v2", {"cfs_quota": "exclusive_exempt"}, "quota", "undone", {}),
        ("v2", {"pod_placement": "pools"}, "pods", "undone", {"pods": ALL}),
        ("v2", {"pod_placement": "pools"}, "daemons", "left", {}),
        ("v1", {}, "daemons", "undone", {"daemons": ALL}),
        ("v1", {}, "pods", "undone", {"pods": ALL}),
    ],
)
def test_the_plan_says_what_becomes_of_the_area_and_no_other_changes(tree, cgroups, options, area, outcome, then):
    host = converged(tree, cgroups, **options)
    before = placement(host)
    assert all(before[name] != value for name, value in then.items())

    steps = converge(host, manage=without(area))

    (said,) = steps[-1]["warnings"]
    assert f"The area {area} is no longer managed, and is {outcome} whole" in said
    assert placement(host) == {**before, **then}
    assert list(record.load(host).kept) == without(area)
    assert converge(host) == []


def test_pools_go_with_their_files_and_only_with_consent(tree):
    host = converged(tree, "v2", pod_placement="pools")

    steps = converge(host, manage=without("pods"))

    assert [need for step in steps for need in step["needs"]] == ["pod_move"]
    assert [path for path in tree.snapshot() if path == pool_file.PATH or "/etc/systemd/system/kubepods" in path] == []


def test_a_later_reset_has_nothing_of_an_undone_area_to_put_back(tree):
    host = converged(tree, "v2")
    converge(host, manage=without("irqs"))
    assert {entry.concern for entry in record.load(host).originals.values()} == {"cpusets"}


def test_a_narrow_run_of_another_area_leaves_the_giving_up_to_a_later_one(tree):
    host = converged(tree, "v2")

    converge(host, manage=without("irqs"), only=["daemons"])
    assert (host.value(IRQ), "irqs" in record.load(host).kept) == ("0-1", True)

    converge(host, only=["irqs"])
    assert (host.value(IRQ), "irqs" in record.load(host).kept) == ("0-7", False)


def test_every_area_can_be_given_up_at_once(tree):
    host = converged(tree, "v2")

    steps = converge(host, manage=[])

    assert len(steps[-1]["warnings"]) == len(DEFAULT_AREAS)
    assert record.load(host).kept == {}

"""Allocatable's terms, and the one rule for kubeReserved, on a host of eight CPUs and 16 GiB."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.planning.planned_allocatable import (
    explained,
    with_allocatable,
)
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Memory
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.allocatable import NO_EVICTION, Allocatable
from hypothesis import given
from hypothesis import strategies as st
from support.cases import audit
from support.contexts import TOPOLOGY, audit_context, kubelet
from support.kubelets import CONFIG, EXTRA, KubeletHost, kubeadm_files

NO_THRESHOLD = "evictionHard: {nodefs.available: 5%}\n"


def reserving(system, kube):
    return {"systemReserved": {"memory": system}, "kubeReserved": {"memory": kube}}


def running(tree, fields, extra="--reserved-cpus=0-1"):
    config = "".join(f"{name}: {json.dumps(value)}\n" for name, value in fields.items())
    return KubeletHost(tree, kubeadm_files(config, extra)).start()


def test_each_term_has_its_source(tree):
    running(tree, {"kubeReserved": {"cpu": "500m", "memory": "256Mi"}}, "--system-reserved=cpu=1,memory=1Gi")
    terms = audit(tree.memory(gigabyte_pages=2).root, platform_memory="2Gi")["allocatable_terms"]
    shared = [
        ("evictionHard", 0, -100 << 10, "the kubelet's default"),
        ("huge pages", 0, -2 << 20, "/sys/kernel/mm/hugepages"),
    ]
    assert [tuple(term.values()) for term in terms["current"]] == [
        ("capacity", 8, 16 << 20, "online CPUs 0-7, /proc/meminfo"),
        ("systemReserved", -1, -1 << 20, f"--system-reserved in {EXTRA}"),
        ("kubeReserved", -0.5, -256 << 10, f"kubeReserved in {CONFIG}"),
        *shared,
    ]
    assert [tuple(term.values()) for term in terms["planned"][1:]] == [
        ("reservedSystemCPUs", -2, 0, "the declaration"),
        ("systemReserved", 0, -1792 << 10, "the declaration"),
        ("kubeReserved", 0, -256 << 10, f"kubeReserved in {CONFIG}"),
        *shared,
    ]


@given(st.integers(0, 20 * GI), st.integers(0, GI), st.integers(1, 99), st.none() | st.integers(1, 20 * GI))
def test_the_terms_add_up(system, kube, percent, on_the_node):
    fields = {**reserving(str(system), str(kube)), "evictionHard": {"memory.available": f"{percent}%"}}
    found = explained(
        kubelet(fields).settings, TOPOLOGY, Memory(16 * GI), on_the_node and Allocatable(7000, on_the_node)
    )
    assert {key: sum(getattr(term, key) for term in found.terms) for key in ("cpu", "memory_ki")} == found.as_figures()


def test_now_is_what_the_node_says():
    context = with_allocatable(audit_context(node=Node("edge-0", {}, True, 7000, 14 * GI - 100 * MI, None)))
    assert (context.current.millicores, context.planned.millicores) == (7000, 6000)
    last = context.current.terms[-1]
    assert (last.name, last.cpu, last.memory_ki) == ("difference", 1, 0)


@pytest.mark.parametrize(
    ("system", "kube", "written"),
    [
        ("0", "1Gi", "1Gi"),
        ("1Gi", "1Gi", None),
        ("0", "2Gi", None),
        ("0", "3Gi", None),
        ("2Gi", "1Gi", "1Gi"),
        ("3Gi", "1Gi", "1Gi"),
    ],
)
def test_the_audit_and_the_plan_count_kube_reserved_once(tree, system, kube, written):
    running(tree, reserving(system, kube))
    result = audit(tree.root, platform_memory="2Gi", manage=["kubelet"])
    steps = [step["args"]["reserved_memory"] for step in result["steps"] if step["stage"] == "kubelet"]
    assert steps == ([written] if written else [])
    assert bool({"memory-not-reserved", "kubelet-change-pending"} & result["findings"].keys()) == bool(written)
    assert (result["allocatable"]["current"] != result["allocatable"]["planned"]) == bool(written)


def test_a_change_warns_where_no_memory_threshold_is_in_force(tree):
    host = KubeletHost(tree, kubeadm_files(NO_THRESHOLD)).start()
    result = host.run(check_mode=True, reserved_cpus="0-1")
    assert host.session.warnings == [NO_EVICTION]
    assert [term["name"] for term in result["allocatable_terms"]] == ["capacity", "reservedSystemCPUs"]


def test_that_warning_does_not_hide_a_pending_step(tree):
    KubeletHost(tree, kubeadm_files(NO_THRESHOLD, "--reserved-cpus=0-1 --system-reserved=memory=2Gi")).start()
    found = audit(tree.root, cpu_manager_policy="static")["findings"]
    assert {"no-memory-eviction", "kubelet-change-pending"} <= found.keys()

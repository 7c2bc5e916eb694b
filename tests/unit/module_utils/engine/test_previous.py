from ansible_collections.coresplit.aio.plugins.module_utils._concerns.hugepages import module as hugepages
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import CONCERNS, named
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from support.cases import audit
from support.low_latency import RIGHT, PageKernel, call, counts, host, set_pages


def test_going_back_turns_off_what_the_last_declaration_turned_on(tree):
    host(tree)
    added = {"pod_placement": "pools", "watch": True, "irq_devices": {"ens2f0": "6"}, "boot_isolation": ["vswitch"]}
    machine = tree.machine()
    for declaration in (RIGHT, {**RIGHT, **added}):
        call(state.run, machine, {"declaration": declaration})

    previous = call(reset.run, machine, {}, check=True)[0]["previous"]

    values = {
        name: each["value"] for name, each in audit(tree.root, **previous)["declaration"].items() if name in added
    }
    assert values == {"pod_placement": "floating", "watch": False, "irq_devices": {}, "boot_isolation": []}


def going_back(machine, first, last):
    for declaration in (first, last):
        call(state.run, machine, {"declaration": declaration})
    return call(reset.run, machine, {}, check=True)[0]


def test_every_option_has_a_way_back(tree):
    host(tree)
    added = {
        "cpu_manager_policy": "static",
        "cpu_manager_policy_options": {"full-pcpus-only": True},
        "topology_manager_policy": "restricted",
        "memory_manager_policy": "static",
        "kubelet_timeout": 300,
        "pod_placement": "pools",
        "platform_pods": ["ops"],
        "isolated_pods": [],
        "live_isolation": ["isolated"],
        "watch": True,
        "metrics_file": "/var/lib/exporter/coresplit.prom",
        "ignore_findings": ["competing-writer"],
        "hugepages": {"2Mi": 8},
        "ovs_pmd": False,
        "protect_platform_memory": True,
        "irq_devices": {"ens2f0": "6"},
        "nic_queues": {"ens2f0": 2},
        "quiet_kernel": True,
        "power": {"isolated": {"resume_latency_us": 10}},
        "boot_isolation": [],
        "boot_arguments": ["skew_tick=1"],
        "reboot": "later",
    }
    assert added.keys() >= {name for concern in CONCERNS for name in concern.options}

    result = going_back(tree.machine(), RIGHT, {**RIGHT, **added})

    assert result["previous_refusal"] is None
    declared = audit(tree.root, plan=False, **result["previous"])["declaration"]
    assert {name for name, each in declared.items() if each["source"] == "last applied"} == set()
    assert [declared[f"{name}_manager_policy"]["value"] for name in ("cpu", "topology", "memory")] == ["none"] * 3


def test_a_page_size_that_only_the_last_declaration_set_goes_back_to_what_the_host_had(tree):
    host(tree)
    set_pages(tree, 1, "1G", 1)
    kernel, last = PageKernel(tree), {"2Mi": {0: 64}, "1Gi": {0: 2, 1: 2}}
    call(hugepages.run, kernel, {"pages": last})

    previous = going_back(kernel, {**RIGHT, "hugepages": {"2Mi": {0: 16}}}, {**RIGHT, "hugepages": last})["previous"]

    call(hugepages.run, kernel, {"pages": previous["hugepages"]})
    assert (counts(tree, "2M"), counts(tree, "1G")) == ([16, 0], [0, 1])


def test_an_area_that_would_stay_as_the_last_declaration_set_it_is_refused(tree):
    host(tree)
    result = going_back(tree.machine(), {**RIGHT, "manage": ["irqs"]}, {**RIGHT, "manage": ["irqs", "kubelet"]})
    assert result["previous"] is None
    assert "does not cover the area kubelet" in result["previous_refusal"]


def test_an_area_that_can_be_undone_is_not_refused(tree):
    host(tree)
    assert going_back(tree.machine(), RIGHT, {**RIGHT, "manage": ["irqs", "kubelet"]})["previous"]["manage"] == [
        "kubelet"
    ]


def test_an_option_with_no_way_back_is_refused(tree, monkeypatch):
    host(tree)
    monkeypatch.setattr(named("irqs"), "unset_values", lambda settings: {})
    result = going_back(tree.machine(), RIGHT, {**RIGHT, "irq_devices": {"ens2f0": "6"}})
    assert "does not cover coresplit_irq_devices" in result["previous_refusal"]

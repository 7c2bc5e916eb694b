"""NICs in a declaration: as NUMA nodes, and with IRQs of their own."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from support.cases import audit, capture
from support.low_latency import RIGHT, host, nic

IRQS = {**RIGHT, "manage": ["irqs"]}


@pytest.fixture(params=["host", "capture"])
def root(request, tree, tmp_path_factory):
    host(tree)
    nic(tree, "eno1", "0000:01:00.0", -1)
    tree.write("/proc/irq/default_smp_affinity", "03\n")
    if request.param == "host":
        return tree.root
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    archive.write_bytes(capture(tree.root))
    return archive


@pytest.mark.parametrize("key", ["ens2f0", "0000:af:00.0", "AF:00.0"])
def test_a_nic_stands_for_its_node(root, key):
    result = audit(root, platform_cores={"ens1f0": 1}, vswitch_cores={key: 1}, platform_memory={key: "1Gi"}, plan=False)

    assert (result["layout"]["platform"], result["layout"]["vswitch"]) == ("0-1", "4-5")
    assert result["declaration"]["platform_memory"]["value"] == {"1": "1Gi"}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"vswitch_cores": {"eth9": 1}}, "no NIC or PCI device of this host. Its NICs are eno1, ens1f0, ens2f0"),
        ({"vswitch_cores": {"eno1": 1}}, "gives that device no NUMA node"),
        ({"vswitch_cores": {1080.0: 1}}, "without quotes, YAML reads some addresses as numbers"),
        ({"irq_devices": {"eth9": "6"}}, '"eth9", which is no NIC'),
        ({"irq_devices": {"ens2f0": "9"}}, "offline or absent"),
        ({"irq_devices": ["ens2f0"]}, "not a map of device to CPUs"),
    ],
)
def test_refusals(root, params, message):
    with pytest.raises(Refusal, match=message):
        audit(root, **IRQS, **params)


@pytest.mark.parametrize("name", ["ens2f0", "ens2*", "0000:af:00.0", "mlx5_comp*"])
def test_a_devices_irqs_are_judged_by_its_own_cpus(root, name):
    wrong, right = (audit(root, **IRQS, irq_devices={name: cpus}) for cpus in ("6-7", "0-7"))

    assert len(wrong["findings"]["device-irqs-differ"]["evidence"]) == 2
    assert wrong["steps"][0]["args"]["devices"] == [{"name": name, "cpus": "6-7"}]
    assert not {"device-irqs-differ", "irqs-off-platform"} & set(right["findings"])
    assert [step["stage"] for step in right["steps"]] == ["state"]


@pytest.mark.parametrize("names", [("ens2f0", "41"), ("41", "ens2f0")])
def test_the_narrower_name_wins_whatever_the_order_of_the_map(root, names):
    cpus = {"ens2f0": "0-7", "41": "6"}

    result = audit(root, **IRQS, irq_devices={name: cpus[name] for name in names})

    (evidence,) = result["findings"]["device-irqs-differ"]["evidence"]
    assert "41" in evidence
    assert [each["name"] for each in result["steps"][0]["args"]["devices"]] == ["41", "ens2f0"]

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core import inputs
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI


@pytest.mark.parametrize(
    ("value", "cpus"),
    [
        *[(0, "0"), ("0", "0"), ([0, 1], "0-1"), ((0, 1), "0-1"), (["0-1", 4], "0-1,4"), ("0,1", "0-1")],
        *[("0, 1", "0-1"), ("0 1", "0-1"), ("0 - 3", "0-3"), ("0\u20133", "0-3"), ("0-1\n", "0-1")],
        *[("0-7:2/4", "0-1,4-5"), ("0,\u00a02,", "0,2"), ("", ""), ([], "")],
    ],
)
def test_cpu_lists(value, cpus):
    assert str(inputs.cpu_list(value, "cpus")) == cpus


@pytest.mark.parametrize("value", [True, 0.1, -1, "all", [[0]], {0: 1}, pytest.param("0," * 10**6, id="huge")])
def test_bad_cpu_lists(value):
    with pytest.raises(Refusal, match=r"^cpus ") as refusal:
        inputs.cpu_list(value, "cpus")
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize("value", [2, "2", " 2\n", 2.0])
def test_counts(value):
    assert inputs.count(value, "cores") == 2


@pytest.mark.parametrize("value", [True, -1, 1.5, "two", "0-1", float("inf")])
def test_bad_counts(value):
    with pytest.raises(Refusal, match="whole number"):
        inputs.count(value, "cores")


def test_booleans_and_choices_take_any_case():
    assert all(inputs.boolean(value, "flag") for value in (True, "TRUE", "Yes", "on", 1))
    assert not any(inputs.boolean(value, "flag") for value in (False, "False", "NO", "off", 0))
    assert inputs.choice(" Best_EFFORT", "policy", ["none", "best-effort"]) == "best-effort"
    assert inputs.choices("IRQS, pods pods", "manage", ["pods", "quota", "irqs"]) == ("pods", "irqs")
    with pytest.raises(Refusal, match='"maybe" is not a boolean'):
        inputs.boolean("maybe", "flag")
    with pytest.raises(Refusal, match="one of none, static"):
        inputs.choice("dynamic", "policy", ["none", "static"])


@pytest.mark.parametrize(
    ("value", "count"),
    [("1.5Gi", 1536 * MI), ("1536 MiB", 1536 * MI), ("2G", 2 * 10**9), ("2gi\n", 2 * GI), (0, 0)],
)
def test_memory(value, count):
    assert inputs.memory(value, "memory") == count


@pytest.mark.parametrize(
    ("value", "likely"),
    [(16500, "16500Mi"), ("500m", "500Mi"), ("16500MB", "16500Mi"), (1.5, "1.5Gi"), (2 * GI, "2048Mi"), ("2g", "2Gi")],
)
def test_ambiguous_memory_is_refused_with_the_likely_spelling(value, likely):
    with pytest.raises(Refusal, match=f'ambiguous.*Did you mean "{likely}"'):
        inputs.memory(value, "memory")


def test_per_node_maps():
    assert inputs.per_node({"1": "1Gi", 0: "2Gi"}, "memory", inputs.memory) == {0: 2 * GI, 1: GI}
    with pytest.raises(Refusal, match="node 0 twice"):
        inputs.per_node({"0": 1, 0: 1}, "cores", inputs.count)
    with pytest.raises(Refusal, match=r"cores\[1\]"):
        inputs.per_node({1: "x"}, "cores", inputs.count)


def test_units_imply_service():
    assert inputs.units("ovs, ovs.service a@1 user.slice", "units") == ("ovs.service", "a@1.service", "user.slice")


@pytest.mark.parametrize("value", ["../x", "a/b", "-x", "a\nb", ""])
def test_a_unit_name_is_never_a_path_or_an_option(value):
    with pytest.raises(Refusal, match="not a systemd unit name"):
        inputs.unit(value, "unit")

import yaml
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.advice import fleet_advice
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.lines import advice_lines
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import bare
from support.measurements import report
from support.reports import TIME


def figures(*reports):
    return [(each["hosts"], each["platform_cores"], each["platform_memory"]) for each in fleet_advice(reports)]


def test_hosts_that_are_alike_get_the_most_that_any_needs():
    hosts = report("a", cores=1, memory_mi=10240), report("b", cores=3, memory_mi=900, total_gi=31.9), report("c")
    assert figures(*hosts) == [(["a", "b", "c"], 3, "10240Mi")]
    assert "They need 1 to 3 cores. b needs the most CPU, and a the most memory." in fleet_advice(hosts)[0]["basis"]


def test_other_hardware_gets_its_own_figure():
    hosts = report("a"), report("wide", count=16, cores=2), report("roomy", total_gi=64), report("flat", nodes=1)
    assert [names for names, _, _ in figures(*hosts)] == [["a"], ["roomy"], ["wide"], ["flat"]]


def test_a_host_with_less_room_for_its_platform_gets_its_own_figure():
    hosts = report("a", isolated="", cores=3), report("b", isolated="2-3,6-7")
    assert figures(*hosts) == [(["a"], 3, "1024Mi"), (["b"], 1, "1024Mi")]


def test_a_host_with_no_figure_is_not_advised():
    assert figures(bare("far", TIME, "unreachable", ""), report("copy", recommendation=None)) == []


def test_the_lines_can_be_pasted_with_their_basis():
    _, *lines = advice_lines(fleet_advice([{**report(cores=2), "lists_platform_cpus": True}]))
    assert yaml.safe_load("\n".join(lines)) == {"coresplit_platform_cores": 2, "coresplit_platform_memory": "1024Mi"}
    assert lines[2].startswith("# Unset coresplit_platform_cpus for edge-1")

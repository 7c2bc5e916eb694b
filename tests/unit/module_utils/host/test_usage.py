from dataclasses import replace

from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.process_groups import group_processes
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._host.usage import describe_usage
from ansible_collections.coresplit.aio.plugins.plugin_utils._terminal import cpu_map
from support.planned_hosts import survey
from support.pods import PodTree


def described(host):
    return describe_usage(host, group_processes(host.processes, ["ovsdb-server.service"]))


def test_pods_under_crun_show_beside_those_under_runc(tree):
    pods = PodTree(tree.cpus())
    tree.process(10, "a", "2-3", pods.add("runc").cgroups["app"])
    tree.process(11, "b", "6-7", pods.add("crun").cgroups["app"] + "/container")
    assert described(observe(tree.machine()))["usage"]["pods"] == "2-3,6-7"


def test_the_map_shows_an_exempt_unit_on_a_containers_own_cpus(tree):
    PodTree(tree.cpus()).add("du", "ran", "Guaranteed", cpus="6-7")
    tree.process(10, "ovs-vswitchd", "0-1", "/system.slice/ovs-vswitchd.service", threads=[(11, "pmd-c02/id:8", "2")])
    tree.process(12, "ovsdb-server", "0-1,6-7", "/system.slice/ovsdb-server.service")
    host = observe(tree.machine())
    containers = tuple(replace(each, exclusive=CpuSet.parse("6-7")) for each in host.pods[0].containers)
    lines = cpu_map({**survey(), **described(replace(host, pods=(replace(host.pods[0], containers=containers),)))})
    assert [line.split()[-4:] for line in lines if " 6 " in line] == [["exempt", "pods", "exclusive", "-"]]
    assert "exclusive: ran/du/app on 6-7" in lines
    assert "exempt: ovs-vswitchd.service on 0-1; ovsdb-server.service on 0-1,6-7" in lines

"""One variable at a time, from a converged host. The tests share the guest, and each leaves it as it found it."""

from dataclasses import dataclass, replace
from itertools import count

import pytest
from lab import pods
from lab.guest import Resources
from lab.waiting import wait_until
from support.guests import MEMORY, audit, errors, eventually

MI = 1024
EVICTION_MI = 100
REQUESTED = {"cpu": 1150, "memory": 80}  # By the standard pods, in millicores and Mi.
NAMES = (f"probe-{number}" for number in count())


@dataclass(frozen=True)
class Offer:
    cpu: int = 6
    reserved_mi: int = 512
    pages_mi: int = 0


BASE = Offer()
CHANGES = [
    ("hugepages", {"2Mi": 128}, {"2Mi": 0}, replace(BASE, pages_mi=256)),
    ("platform_memory", "1Gi", "512Mi", replace(BASE, reserved_mi=1024)),
    ("platform_cores", 2, 1, replace(BASE, cpu=4)),
    ("vswitch_cores", 1, 0, replace(BASE, cpu=4)),
    ("isolated_cores", 1, 0, replace(BASE, cpu=4)),
    ("platform_cpus", "0-3", "0-1", replace(BASE, cpu=4)),
    ("vswitch_cpus", "2-3", [], replace(BASE, cpu=4)),
    ("isolated_cpus", "6-7", [], replace(BASE, cpu=4)),
]


@pytest.fixture(scope="module")
def capacity(guest, controller):
    before = guest.capacity()
    controller.run("converge", {**MEMORY, "coresplit_platform_cores": 1}).succeeded()
    return before


def outcome(guest, **resources):
    """Start a pod, and end it again. Gives its CPUs, or the kubelet's reason for turning it away."""
    name = next(NAMES)
    guest.submit_pod(pods.manifest(name, **resources))
    wait_until(lambda: guest.pod(name)["status"]["phase"] != "Pending", f"pod {name}")
    result = guest.pod(name)["status"].get("reason") or guest.witness().pod_cpus[name]
    guest.delete_pod(name)
    return result


def assert_offered(guest, capacity, offer, resource):
    """A pod that asks for all that is left runs, and one that asks for a little more of `resource` does not."""
    memory_ki = capacity.memory_ki - (offer.reserved_mi + offer.pages_mi + EVICTION_MI) * MI
    pages = f"{offer.pages_mi}Mi" if offer.pages_mi else "0"

    def node():
        status = guest.node()["status"]
        return [(Resources.parse(status[part]), status[part]["hugepages-2Mi"]) for part in ("capacity", "allocatable")]

    eventually(node, [(capacity, pages), (Resources(offer.cpu, memory_ki), pages)])

    def asking(more=""):
        millicores = 1000 * offer.cpu - REQUESTED["cpu"] + (more == "cpu")
        memory_mi = memory_ki // MI - REQUESTED["memory"] + (more == "memory")
        pages_mi = offer.pages_mi + 2 * (more == "hugepages-2Mi")
        return {
            "requests": {"cpu": f"{millicores}m", "memory": f"{memory_mi}Mi"},
            "limits": {"hugepages-2Mi": f"{pages_mi}Mi"} if pages_mi else {},
        }

    assert outcome(guest, **asking(resource)) == f"OutOf{resource}"
    assert not outcome(guest, **asking()).startswith(("OutOf", "Unexpected"))


@pytest.mark.parametrize(("name", "up", "down", "offer"), CHANGES, ids=[change[0] for change in CHANGES])
def test_the_node_follows(capacity, guest, controller, name, up, down, offer):
    resource = {"hugepages": "hugepages-2Mi", "platform_memory": "memory"}.get(name, "cpu")
    container_pids = guest.witness().container_pids

    for value, expected in ((up, offer), (down, BASE)):
        controller.run("converge", {f"coresplit_{name}": value}).succeeded()

        assert_offered(guest, capacity, expected, resource)
    assert guest.witness().container_pids == container_pids


def test_the_cpu_manager_policy_changes_what_a_pod_gets_and_not_what_is_offered(capacity, guest, controller):
    for policy, size in (("static", 2), ("none", 8)):
        variables = {"coresplit_cpu_manager_policy": policy, "coresplit_allow": ["kubelet_restart", "pod_move"]}
        controller.run("converge", variables).succeeded()

        assert_offered(guest, capacity, BASE, "cpu")
        first, last = map(int, outcome(guest, limits={"cpu": "2", "memory": "32Mi"}).split("-"))
        assert last - first + 1 == size


def test_pages_that_the_kubelet_has_not_counted_are_a_finding(capacity, guest, controller):
    assert errors(audit(controller)) == {}

    assert not controller.module("hugepages", {"pages": {"2Mi": 64}})["failed"]

    assert guest.node()["status"]["capacity"]["hugepages-2Mi"] == "0"
    found = audit(controller, {"coresplit_hugepages": {"2Mi": 64}})
    assert [name for name, each in found.items() if each["severity"] != "info"]

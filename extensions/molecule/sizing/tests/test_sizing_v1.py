"""The same figures on cgroup v1."""

import pytest
from lab import loads

SETUP = "legacy"


def test_version_1_gets_what_its_counters_allow(guest, controller):
    loads.plant(guest, "half", "three")
    guest.run("for pid in $(cat /sys/fs/cgroup/systemd/system.slice/three.service/tasks); do taskset -pc 4 $pid; done")

    result, witness = controller.module("cpu_usage_info", {"seconds": 8}), loads.witness(guest, ["half", "three"])

    assert not result["failed"], result
    print(witness, result["platform"], result["unchecked"], sep="\n")
    found = {each["owner"].removesuffix(".service"): each for each in result["platform"]["consumers"]}
    assert {name: found[name]["cpu"] for name in witness} == pytest.approx(witness, rel=0.15)
    assert found["three"]["demand"] == pytest.approx(3, rel=0.15)
    assert found["kubelet"]["memory_ki"] > 10_000
    assert "kube-system/static-controller-0" in found
    assert any(name.startswith("docker/") for name in found)
    assert any(line.startswith("short-lived-waiting: cgroup v1") for line in result["unchecked"])

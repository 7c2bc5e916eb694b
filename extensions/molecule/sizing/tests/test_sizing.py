"""Planted loads of a half, one and three CPUs, and the advice for them. The tests share the guest, in file order."""

import pytest
from lab import history, loads
from support.guests import audit

SMALL = "platform-too-small"
HISTORY = "/var/lib/coresplit/history.json"
# Without the kubelet, since no restart of it bears on these figures.
DECLARATION = {"coresplit_platform_cores": 1, "coresplit_platform_memory": "1Gi", "coresplit_manage": ["daemons"]}
TOLERANCE = 0.15


def measure(guest, controller, *names):
    result, witness = controller.module("cpu_usage_info", {"seconds": 10}), loads.witness(guest, names)
    assert not result["failed"], result
    print(witness, result["platform"], result["recommendation"], result["findings"], result["unchecked"], sep="\n")
    found = {each["owner"].removesuffix(".service"): each for each in result["platform"]["consumers"]}
    assert {name: found[name]["cpu"] for name in names} == pytest.approx(witness, rel=TOLERANCE)
    return result, found


def converge(guest, controller, variables):
    """The load pauses meanwhile, or it would take the machine's real cores from Ansible."""
    guest.run("systemctl kill --signal STOP three")
    controller.run("converge", variables).succeeded()
    guest.run("systemctl kill --signal CONT three")


def test_a_half_and_one_cpu_before_any_split(guest, controller):
    loads.plant(guest, "half", "one", "throttled")
    before = guest.fingerprint()
    try:
        result, found = measure(guest, controller, "half", "one", "throttled")
        assert guest.fingerprint().changes_since(before) == {}
    finally:
        guest.run("systemctl stop half one throttled")

    planted = {"half": 0.5, "one": 1, "throttled": 0.5}
    assert {name: found[name]["demand"] for name in planted} == pytest.approx(planted, rel=TOLERANCE)
    assert found["kubelet"]["memory_ki"] > 10_000
    assert "kube-system/static-controller-0" in found
    # The module ran there, and its own time is left out.
    assert sum(each["cpu"] for name, each in found.items() if name.startswith(("session-", "ssh"))) < 0.02
    assert not result["changed"]


@pytest.fixture(scope="module")
def advice(guest, controller):
    """For three spinners that are confined to two CPUs."""
    loads.plant(guest, "three")
    converge(guest, controller, DECLARATION)
    result, found = measure(guest, controller, "three")
    assert found["three"]["cpu"] < 2.05
    assert found["three"]["demand"] == pytest.approx(3, rel=TOLERANCE)
    (finding,) = result["findings"]
    assert (finding["id"], finding["severity"], finding["evidence"][0].split()[0]) == (
        SMALL,
        "warning",
        "three.service",
    )
    return {f"coresplit_{key}": result["recommendation"][key] for key in ("platform_cores", "platform_memory")}


def test_the_history_shows_the_shortage_with_no_sample(advice, guest, controller):
    history.record_hours(guest, hours=3, seconds_each=3)
    print(guest.read(HISTORY))
    guest.run("systemctl kill --signal STOP three")

    finding = audit(controller, DECLARATION)[SMALL]

    assert finding["evidence"][1].startswith("three.service needs"), finding
    assert float(finding["evidence"][1].split()[2]) == pytest.approx(3, rel=TOLERANCE)


def test_converging_to_the_advice_ends_the_finding(advice, guest, controller):
    converge(guest, controller, {**DECLARATION, **advice})

    result, found = measure(guest, controller, "three")

    guest.run("systemctl stop three")
    assert result["findings"] == []
    assert result["platform"]["cores"] == advice["coresplit_platform_cores"] > 1
    assert found["three"]["cpu"] == pytest.approx(3, rel=TOLERANCE)
    assert len(result["history"]) >= 3


def test_reset_removes_the_history(guest, controller):
    assert guest.host.file(HISTORY).exists
    assert not controller.module("cpu_split_state", {"state": "absent"})["failed"]
    assert not guest.host.file("/var/lib/coresplit").exists

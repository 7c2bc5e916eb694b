"""An AIO-DX pair. The tests share the guests and run in file order."""

import pytest
from lab import faults
from support.guests import MEMORY, assert_allocatable, failure

SETUP = "pair"
SITE = {**MEMORY, "coresplit_site": "edge-17", "coresplit_manage": ["kubelet"], "coresplit_platform_cores": 1}
GROWN = {**SITE, "coresplit_platform_cores": 2}


@pytest.fixture
def second_untouched(guests):
    before = guests[1].fingerprint()
    yield
    assert guests[1].fingerprint().changes_since(before) == {}


def test_the_kubelets_are_never_down_together(guests, controller):
    controller.run("converge", SITE).succeeded()

    (first_down, first_up), (second_down, second_up) = (guest.last_kubelet_outage() for guest in guests)
    assert first_down < first_up < second_down < second_up
    for guest in guests:
        assert_allocatable(guest, 6)


def test_a_failure_on_the_first_holds_the_second(guests, controller, second_untouched):
    faults.reject_reserved_cpus(guests[0], "0-3")

    run = controller.run("converge", GROWN)

    assert "Held, with nothing changed" in failure(run)
    assert [run.recaps[guest.name].failures for guest in guests] == [1, 1]


def test_a_peer_whose_kubelet_is_down_holds_a_host_under_limit(guests, controller, second_untouched):
    guests[0].run("systemctl stop kubelet")

    assert "controller-0 has an unhealthy kubelet" in failure(controller.run("converge", GROWN, limit="controller-1"))


@pytest.mark.parametrize("limit", [None, "controller-1"])
def test_an_unreachable_peer_holds_the_second(guests, controller, second_untouched, limit):
    if limit is None:
        guests[0].run("systemctl stop ssh.service")
        guests[0].ssh.disconnect()

    message = failure(controller.run("converge", GROWN, limit=limit))

    assert "Held, with nothing changed" in message
    assert "controller-0" in message


def test_degraded_peer_consents_to_going_on_alone(guests, controller):
    consent = {"coresplit_allow": ["kubelet_restart", "degraded_peer"]}
    controller.run("converge", {**GROWN, **consent}, limit="controller-1").succeeded()
    assert_allocatable(guests[1], 4)

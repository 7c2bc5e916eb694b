"""Two controllers, the soak and an approved plan. The tests share the guests and run in file order."""

import json
from pathlib import Path

import pytest
from lab.waiting import wait_until
from support.guests import MEMORY, assert_allocatable, failure

SETUP = "pair"
CLAIM = "/run/coresplit-claim.json"
SINGLES = {**MEMORY, "coresplit_manage": ["kubelet"], "coresplit_platform_cores": 1}
PAIR = {**SINGLES, "coresplit_site": "edge-17"}


@pytest.fixture(scope="module")
def approved(controller, tmp_path_factory):
    """The variables of a run under a plan that check mode has made."""
    folder = tmp_path_factory.mktemp("change")
    variables = {**SINGLES, "coresplit_report_dir": str(folder)}
    controller.run("converge", variables, check=True).succeeded()
    return {**variables, "coresplit_approved_plan": str(folder / "plan.json")}


def claim(guest):
    text = guest.run(f"cat {CLAIM}", check=False).stdout
    return json.loads(text) if text else None


def has_expired(guest):
    return claim(guest)["until"] < float(guest.read("/proc/uptime").split()[0])


def test_a_killed_run_keeps_another_from_the_pair(guests, controller):
    killed = controller.start("converge", PAIR, limit="controller-0")
    wait_until(lambda: claim(guests[1]), "the claim on the peer", timeout=120)
    killed.kill()

    consent = {"coresplit_allow": ["kubelet_restart", "degraded_peer"]}
    message = failure(controller.run("converge", {**PAIR, **consent}, limit="controller-1"))

    assert "another run has claimed the pair, to disrupt controller-0" in message
    assert [claim(guest)["host"] for guest in guests] == ["controller-0"] * 2


def test_an_inventory_that_was_edited_after_approval_is_held(guests, controller, approved):
    before = [guest.fingerprint() for guest in guests]

    message = failure(controller.run("converge", {**approved, "coresplit_platform_cores": 2}))

    assert message.count("goes beyond the approved plan") == 2
    assert "is now 0-3, and was 0-1" in message
    assert [guest.fingerprint().changes_since(each) for guest, each in zip(guests, before)] == [{}, {}]


def test_a_pod_that_dies_in_the_soak_fails_its_site_and_holds_the_next(guests, controller, approved):
    before, pid = guests[1].fingerprint(), guests[0].witness().pods["idle"].containers["main"].pid
    job = controller.start("converge", {**approved, "coresplit_soak_seconds": 35})
    wait_until(lambda: "Soaking controller-0" in job.output() or not job.is_running(), "the soak", timeout=300)
    guests[0].run(f"kill -KILL {pid}")

    run = job.wait()

    assert "The host failed its soak: pod controller-0/idle " in failure(run), run.output
    assert "the rollout stopped, since the change failed at controller-0" in failure(run)
    assert "Soaking controller-0 for 35 seconds (0:3" in run.output
    assert guests[1].fingerprint().changes_since(before) == {}
    print(run.output)
    first, second = json.loads(Path(approved["coresplit_report_dir"], "run.json").read_text())["hosts"]
    assert [(each["status"], each["wave"]) for each in (first, second)] == [("failed", 1), ("held", 2)]
    assert "controller-0/idle" in str(first["harmed_pods"])
    assert "coresplit.aio.reset" in run.output


def test_the_stopped_run_goes_on_under_the_same_approval(guests, controller, approved):
    run = controller.run("converge", {**approved, "coresplit_soak_seconds": 3}).succeeded()

    assert "Soaking controller-1" in run.output
    for guest in guests:
        assert_allocatable(guest, 6)


def test_the_killed_runs_claim_expires(guests):
    """It is still there, so the first of the next runs to succeed has taken it over."""
    wait_until(lambda: all(map(has_expired, guests)), "the claim to expire", timeout=120, interval=2)


@pytest.mark.parametrize("attempt", range(5))
def test_two_runs_that_start_together_never_have_both_kubelets_down(guests, controller, attempt):
    variables = {**PAIR, "coresplit_platform_memory": f"{520 + 8 * attempt}Mi"}
    starting = guests[::-1] if attempt % 2 else guests

    jobs = [controller.start("converge", variables, limit=guest.name) for guest in starting]
    runs = [job.wait() for job in jobs]

    print(*(run.output for run in runs if run.rc == 0 or "claimed the pair" not in run.output))
    assert any(run.rc == 0 for run in runs)
    assert all("another run has claimed the pair" in failure(run) for run in runs if run.rc)
    (first_down, first_up), (second_down, second_up) = sorted(guest.last_kubelet_outage() for guest in guests)
    assert first_down < first_up < second_down < second_up
    assert list(map(claim, guests)) == [None, None]

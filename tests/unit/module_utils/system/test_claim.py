import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import claim, lock
from ansible_collections.coresplit.aio.plugins.module_utils._system.claim import Claim
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

OURS, THEIRS = Claim("ours", "a", 120), Claim("theirs", "b", 120)


@pytest.fixture
def machine(tree):
    return tree.machine()


@pytest.fixture
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(claim.time, "monotonic", lambda: now[0])
    return now


def step(machine):
    return Session(machine, run=lock.Run("ours", "", has_claim=True))


def test_a_claim_keeps_others_out_until_its_own_run_releases_it(machine):
    assert claim.take(machine, OURS) is claim.take(machine, OURS) is None
    claim.release(machine, "theirs")
    assert claim.take(machine, THEIRS).host == "a"
    claim.release(machine, "ours")
    assert not machine.exists(claim.PATH)
    assert claim.take(machine, THEIRS) is None


def test_of_runs_that_start_together_exactly_one_gets_it(machine):
    together = threading.Barrier(8)

    def contend(number):
        together.wait()
        claim.release(machine, "none")  # This removes an empty file under the others.
        return claim.take(machine, Claim(str(number), "a", 120))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(contend, range(8))).count(None) == 1


def test_it_expires_and_the_run_that_lost_it_takes_no_further_step(machine, clock):
    claim.take(machine, OURS)
    clock[0] += 119
    assert claim.take(machine, THEIRS).seconds_left == 1
    clock[0] += 1
    assert claim.take(machine, THEIRS) is None
    claim.release(machine, "theirs")
    session = step(machine)
    with pytest.raises(Refusal, match="no longer has its claim"):
        session.lock()
    session.unlock()
    assert not machine.exists(claim.PATH)


def test_it_lasts_through_a_long_step_and_anew_from_its_end(machine, clock, monkeypatch):
    claim.take(machine, OURS)
    session = step(machine)
    session.lock()
    clock[0] += 1000
    with monkeypatch.context() as patched:
        patched.setattr(lock, "is_held", lambda _machine: True)  # It answers only for a live host.
        assert claim.take(machine, THEIRS).run == "ours"
    session.unlock()
    assert claim.take(machine, THEIRS).seconds_left == 120


def test_a_host_that_has_rebooted_gets_it_back_from_a_run_that_was_refused_on_the_peer(machine):
    claim.take(machine, THEIRS)
    assert claim.take(machine, OURS, force=True) is None
    claim.release(machine, "theirs")
    claim.renew(machine, "ours")


@pytest.mark.parametrize(("text", "cause"), [("{", "is corrupt"), (json.dumps({"version": 2}), "newer release")])
def test_one_that_cannot_be_read_is_refused_by_name_and_kept(tree, text, cause):
    machine = tree.write(claim.PATH, text).machine()
    with pytest.raises(Refusal, match=f"{claim.PATH} .*{cause}"):
        claim.take(machine, OURS)
    assert machine.read(claim.PATH).strip() == text

import os
import threading

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(lock, "_RUN_PATIENCE", 0)


def call(machine, run):
    os.close(lock.acquire(machine, run, "a module"))


def test_a_second_run_is_refused_while_the_first_holds_the_lock(tree):
    held = lock.acquire(tree.machine(), None, "PID 7")
    with pytest.raises(Refusal, match="PID 7 holds"):
        call(tree.machine(), None)
    os.close(held)
    call(tree.machine(), None)


def test_the_boot_service_is_waited_for_and_leaves_no_stamp(tree):
    held = lock.acquire(tree.machine(), None, lock.BOOT_SERVICE)
    assert lock.stamp(tree.machine()) == ""
    threading.Timer(0.15, os.close, [held]).start()
    call(tree.machine(), lock.Run("a", ""))


def test_a_plan_goes_stale_once_another_run_has_written(tree):
    machine, first = tree.machine(), lock.Run("a", "")
    call(machine, first)
    call(machine, first)
    with pytest.raises(Refusal, match="since this run made its plan"):
        call(machine, lock.Run("b", ""))
    call(machine, lock.Run("b", lock.stamp(machine)))
    with pytest.raises(Refusal, match="since this run made its plan"):
        call(machine, first)


@pytest.mark.parametrize(("text", "run"), [("", None), ("a:", lock.Run("a", "")), ("a:b.1", lock.Run("a", "b.1"))])
def test_the_run_comes_from_the_environment(monkeypatch, text, run):
    monkeypatch.setenv("CORESPLIT_RUN", text)
    assert lock.Run.from_environment() == run

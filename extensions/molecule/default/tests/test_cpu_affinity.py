"""The module through Ansible, with psutil as the witness. It only ever selects this test's own children."""

import os

import pytest
from support.children import child, masks_of

ALLOWED = tuple(sorted(os.sched_getaffinity(0)))
THREADS = 20

pytestmark = pytest.mark.skipif(len(ALLOWED) < 2, reason="needs two CPUs")


def check_apply_check_apply(host, pid, arguments):
    """Each call's `changed`, its count of moved threads, and the masks that it left."""
    seen = []
    for check in (True, False, True, False):
        result = host.ansible("coresplit.aio.cpu_affinity", arguments, check=check)
        assert "moved" in result, result
        seen.append((result["changed"], result["moved"], masks_of(pid)))
    return seen


def test_every_thread_is_pinned_by_name_and_floated_by_pid(host):
    name = f"pinme-{os.urandom(4).hex()}"
    pinned = {ALLOWED[-1:]}
    with child(THREADS, name.encode()) as pid, child() as bystander:
        assert check_apply_check_apply(host, pid, f"names={name} cpus={ALLOWED[-1]}") == [
            (True, THREADS, {ALLOWED}),
            (True, THREADS, pinned),
            (False, 0, pinned),
            (False, 0, pinned),
        ]
        assert masks_of(bystander) == {ALLOWED}

        seen = check_apply_check_apply(host, pid, f"pids={pid} state=floating")
        (floating,) = masks_of(pid)
        assert set(floating) >= set(ALLOWED)
        assert seen == [
            (True, THREADS, pinned),
            (True, THREADS, {floating}),
            (False, 0, {floating}),
            (False, 0, {floating}),
        ]

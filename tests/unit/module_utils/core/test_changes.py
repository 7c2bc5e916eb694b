import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import (
    CPUSET,
    FILE,
    IRQ,
    MASK,
    Change,
    as_diff,
)


def test_each_file_has_an_entry_and_live_values_share_one():
    changes = [
        Change(CPUSET, "/a", None, "0"),
        Change(FILE, "/f", None, "whole", shown=("", "\udce9\n")),
        Change(MASK, "7", "0", "1", "sshd"),
    ]
    assert [(entry["after_header"], entry["before"], entry["after"]) for entry in as_diff(changes)] == [
        ("/f", "", "?\n"),
        ("running host", "mask sshd: 0\n", "cpuset /a: 0\nmask sshd: 1\n"),
    ]


def test_a_long_diff_is_cut():
    (entry,) = as_diff([Change(MASK, str(tid), str(tid), "1") for tid in range(60)])
    assert entry["before"].splitlines()[49:] == ["mask 49: 49", "and 10 more"]
    assert entry["after"] == "mask 0, 1, 2 and 57 more: 1\n"


def test_many_that_move_alike_are_folded():
    irqs = [Change(IRQ, f"/proc/irq/{n}", "0-3" if n == 9 else "0-7", "0-1", f"{n} (eth0)") for n in range(5, 10)]
    (entry,) = as_diff([*irqs, *(Change(MASK, str(tid), "0-7", "0-1") for tid in range(5))])
    assert entry["before"].splitlines() == ["irq 5, 6, 7, 8: 0-7", "irq 9 (eth0): 0-3", "mask 0, 1, 2 and 2 more: 0-7"]


OURS = "# Written by coresplit.aio.\n"


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (None, f"{OURS}[Slice]\nAllowedCPUs=\nAllowedCPUs=0\n", ("", "AllowedCPUs=0\n")),
        (None, f"{OURS}[Unit]\n", ("", "(created)\n")),
        ("AllowedCPUs=0\n", None, ("AllowedCPUs=0\n", "(removed)\n")),
        (
            f"{OURS}AllowedCPUs=0\nEnvironment=KEY=secret\n",
            f"{OURS}AllowedCPUs=0-1\n",
            ("AllowedCPUs=0\n", "AllowedCPUs=0-1\n"),
        ),
        (
            "KEY=secret\nIRQBALANCE_ARGS=--key=secret\n",
            'KEY=secret\nIRQBALANCE_ARGS="--key=secret --banirq=7"\nIRQBALANCE_BANNED_CPULIST="2-7"\n',
            ("", '--banirq=7\nIRQBALANCE_BANNED_CPULIST="2-7"\n'),
        ),
    ],
)
def test_a_files_diff_has_only_where_work_runs(before, after, shown):
    (entry,) = as_diff([Change(FILE, "/f", before, after)])
    assert (entry["before"], entry["after"]) == shown

"""Fleets, on the controller: from captures, and on stand-in hosts."""

import json
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support.fleets import Fleet, copy_collection
from support.planned_hosts import restart, survey
from support.playbooks import CHECKOUT, ansible_playbook

from .harness import Figure, row

PING = [{"hosts": "coresplit", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]
KINDS = [{"coresplit_platform_cores": 1}, {"coresplit_platform_cores": 2}, {"coresplit_cfs_quota": "disabled"}]
# Runs a command, then prints the CPU seconds of all its processes, and the peak KiB of the largest.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    lines: int


def cost(folder, hosts, *arguments, **options):
    done = ansible_playbook(
        folder, "-i", "inventory.json", *arguments, under=[sys.executable, "-c", MEASURE], **options
    )
    *lines, used = done.stdout.splitlines()
    assert f"Summary of {hosts} hosts:" in lines, done.stdout[-2000:]
    seconds, kibibytes = map(float, used.split())
    return Cost(seconds, kibibytes * 1024 / 1e6, len(lines)), lines


def against(ours, theirs):
    return Figure(ours.seconds / theirs.seconds, f"{ours.seconds:.1f} s against {theirs.seconds:.1f} s")


@cache
def from_captures(count, playbook, *arguments):
    hosts = {f"edge-{number}": KINDS[number % len(KINDS)] for number in range(count)}
    variables = {"coresplit_root": str(CHECKOUT / "tests/preview/controller-0.tar.gz"), "coresplit_report_dir": "out"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "inventory.json").write_text(json.dumps({"coresplit": {"hosts": hosts, "vars": variables}}))
        return cost(folder, count, f"coresplit.aio.{playbook}", *arguments)[0]


def converged(count, sizes, paired=False):
    with tempfile.TemporaryDirectory() as folder:
        fleet = Fleet(copy_collection(Path(folder, "collections")), Path(folder), output="auto")
        for number in range(count):
            site = {"site": f"site-{number // 2}"} if paired else {}
            fleet.add(f"edge-{number}", survey(restart()), wave_sizes=sizes, **site)
        fleet.inventory()
        used, lines = cost(folder, count, "coresplit.aio.converge", collections=fleet.collections)
        assert any(line.split()[:2] == [str(count), "done:"] for line in lines)
        return used


@row("Fleet: CPU to converge 400 stand-in hosts in 3 waves, against 40", at_most=11)
def three_waves():
    return against(converged(400, [1, "10%", "100%"]), converged(40, [1, "10%", "100%"]))


@row("Fleet: CPU to converge 400 stand-in hosts in pairs, with no rollout variable, against 40", at_most=11)
def pairs():
    return against(converged(400, None, paired=True), converged(40, None, paired=True))


@row("Fleet: CPU to converge 100 stand-in hosts one at a time, against 10", at_most=12)
def one_at_a_time():
    return against(converged(100, [1]), converged(10, [1]))


@row("Fleet: converge --check of 200 captures, against their audit", at_most=1.5)
def check():
    return against(from_captures(200, "converge", "--check"), from_captures(200, "audit"))


@row("Fleet: lines that this audit of 200 captures prints for each host", at_most=15, unit="")
def audit_lines():
    return Figure(from_captures(200, "audit").lines / 200)


@row("Fleet: lines that this check of 200 captures prints for each host", at_most=10, unit="")
def check_lines():
    return Figure(from_captures(200, "converge", "--check").lines / 200)


@row("Fleet: audit of 1,000 captures, against 100")
def large_audit():
    return against(from_captures(1000, "audit"), from_captures(100, "audit"))


@row("Fleet: peak memory of the largest process in that audit of 1,000", at_most=500, unit="MB")
def large_audit_memory():
    return Figure(from_captures(1000, "audit").megabytes)

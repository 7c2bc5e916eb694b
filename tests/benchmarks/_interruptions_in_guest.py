"""Counts what interrupts a poller, from /proc alone. Arguments: its PID, its CPU, and the seconds to count for."""

import json
import os
import sys
import time
from collections import Counter

# x86 counts a TLB flush among the function calls too, and a poll for machine checks is a timer's work.
KINDS = {"LOC": "ticks", "TLB": None, "MCP": None}


def counts(pid, cpu):
    found = Counter()
    with open("/proc/interrupts") as file:
        column = file.readline().split().index(f"CPU{cpu}") + 1
        for words in map(str.split, file):
            name = words[0].rstrip(":")
            kind = "devices" if name.isdigit() else KINDS.get(name, "others")
            if kind and len(words) > column:
                found[kind] += int(words[column])
    with open(f"/proc/{pid}/status") as file:
        found["tasks"] = next(int(line.split()[1]) for line in file if line.startswith("nonvoluntary_ctxt"))
    with open(f"/proc/{pid}/stat") as file:
        found["ran"] = sum(map(int, file.read().rpartition(")")[2].split()[11:13]))
    return found


def main(pid, cpu, seconds):
    os.sched_setaffinity(0, {0})
    os.sched_setaffinity(pid, {cpu})
    time.sleep(3)  # For the load to spread, and the tick to stop.
    before = counts(pid, cpu)
    time.sleep(seconds)
    after = counts(pid, cpu)
    assert os.sched_getaffinity(pid) == {cpu}
    assert after.pop("ran") > before["ran"]
    print(json.dumps({kind: count - before[kind] for kind, count in after.items()}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The kernel's counters in a tree, in the layout of Linux 6.12."""

_DESCRIPTIONS = {
    "NMI": "Non-maskable interrupts",
    "LOC": "Local timer interrupts",
    "RES": "Rescheduling interrupts",
    "CAL": "Function call interrupts",
    "TLB": "TLB shootdowns",
}


def write_counts(tree, path, cpus, rows):
    """`rows` has counts by CPU for each label. A label can be (label, description)."""
    lines = [" " * 11 + "".join(f"CPU{cpu:<8}" for cpu in cpus)]
    for key, counts in rows.items():
        label, description = key if isinstance(key, tuple) else (key, _DESCRIPTIONS.get(key, ""))
        lines.append(f"{label:>4}: " + "".join(f"{counts.get(cpu, 0):10} " for cpu in cpus) + f"  {description}")
    tree.write(path, "\n".join([*lines, " ERR:          0", ""]))


def write_turns(tree, turns):
    lines = (f"cpu{cpu} 0 0 0 0 0 0 1000 1000 {count}\ndomain0 03 0 0 0\n" for cpu, count in turns.items())
    tree.write("/proc/schedstat", "version 16\ntimestamp 4294900000\n" + "".join(lines))


def write_thread(tree, pid, tid=None, *, cpu=0, run_ms=0, wait_ms=0, turns=0):
    folder = f"/proc/{pid}/task/{tid or pid}"
    tree.write(f"{folder}/schedstat", f"{int(run_ms * 1e6)} {int(wait_ms * 1e6)} {turns}\n")
    head, _, tail = tree.read(f"{folder}/stat").rpartition(")")
    fields = tail.split()
    fields[36] = str(cpu)
    tree.write(f"{folder}/stat", f"{head}) {' '.join(fields)}\n")

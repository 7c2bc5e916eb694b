"""Drives the installed watcher's history in a guest, where a real hour would be too long to wait."""

from __future__ import annotations

import json

from lab.guest import Guest

# The job reads the guest's real files. Only its clocks are replaced.
_SCRIPT = """
import json, sys, time
sys.path.insert(0, "/var/lib/coresplit/boot.pyz")
from coresplit._agent.watcher import loop, recorded
from coresplit._agent.watcher.jobs import recording
from coresplit._core.history import History, Hour, KEPT_HOURS
from coresplit._host.sizing import history, meter
from coresplit._system.machine import Machine

hours, pause = int(sys.argv[1]), float(sys.argv[2])
machine, now, start = Machine(), 0.0, time.time() - 3600 * hours
job, state = recording.Recording(machine), recorded.Recorded.load(machine)
recording.BOOT, recording.time = 0, lambda: start + now
if not pause:  # An idle host, whose history is full.
    meter.monotonic, recording._CONTENDED = lambda: now + time.monotonic(), 2
    peak = Hour.of(start, meter.measure_memory(machine, job._survey(state.applied, now)))
    full = (Hour(peak.start - 3600 * n, 0, 0, 0, 0, peak.consumers) for n in range(KEPT_HOURS, 0, -1))
    open(history.PATH, "w").write(history.as_text(History(tuple(full))))
job._load.busy_since_last(recorded.platform_cpus(state.applied))
spent, samples = time.process_time(), 0
while now <= 3600 * hours:
    time.sleep(pause)
    wait = job.run(state, now)
    now, samples = now + (3600 if pause else wait), samples + 1
status = dict(line.split(":") for line in open("/proc/self/status"))
spent = time.process_time() - spent
print(json.dumps({"percent": 100 * spent / now, "samples": samples, "peak_mb": int(status["VmHWM"].split()[0]) / 1024}))
"""


def record_hours(guest: Guest, hours: int, seconds_each: float) -> None:
    """Each of the last hours gets one real sample of that length."""
    guest.run(f"python3 -I - {hours} {seconds_each}", stdin=_SCRIPT)


def idle_cost(guest: Guest, hours: int) -> dict[str, float]:
    """The job's CPU time in percent of those hours, its number of samples, and the process's peak memory."""
    figures: dict[str, float] = json.loads(guest.run(f"python3 -I - {hours} 0", stdin=_SCRIPT).stdout)
    return figures

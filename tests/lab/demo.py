"""Show the three faults on a real host, and that one converge mends them."""

from __future__ import annotations

from lab import faults
from lab.controller import CHECKOUT, Controller, Run
from lab.errors import LabError
from lab.guest import Guest
from lab.progress import step
from lab.waiting import wait_until

DECLARATION = {
    "coresplit_platform_cores": 1,
    "coresplit_platform_memory": "512Mi",
    "coresplit_cfs_quota": "disabled",
}


def demonstrate(guest: Guest) -> None:
    controller = Controller(guest)
    with step("Planting the three faults"):
        faults.plant_founding_faults(guest)
        unreserved = guest.allocatable()
        before = measure(guest)
    if _play(controller, "audit", "Auditing the faulty host").rc == 0:
        raise LabError("The audit passed a host that has all three faults.")
    _play(controller, "converge", "Converging").succeeded()
    wait_until(lambda: guest.allocatable() != unreserved, "the Node to show its new Allocatable")
    _play(controller, "audit", "Auditing again").succeeded()
    print(table(before, measure(guest)))


def capture_for_preview(guest: Guest) -> None:
    faults.plant_founding_faults(guest)
    Controller(guest).run("capture", {"coresplit_capture_dir": str(CHECKOUT / "tests/preview")}).succeeded()


def measure(guest: Guest) -> dict[str, str]:
    seen, allocatable = guest.witness(), guest.allocatable()
    return {
        **{f"CPUs of pod {name}": cpus for name, cpus in sorted(seen.pod_cpus.items())},
        **{f"CPUs of {name.replace('init.scope', 'PID 1')}": cpus for name, cpus in seen.daemon_cpus.items()},
        "Allocatable CPU": f"{allocatable.cpu:g}",
        "Allocatable memory": f"{allocatable.memory_ki}Ki",
        "Throttled periods, pod busy": str(guest.throttled_periods_under_load()),
        "Container PIDs": " ".join(map(str, sorted(seen.container_pids.values()))),
    }


def table(before: dict[str, str], after: dict[str, str]) -> str:
    rows = [("", "Before", "After"), *((name, value, after.get(name, "gone")) for name, value in before.items())]
    name_width, value_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{name:{name_width}}   {old:{value_width}}   {new}" for name, old, new in rows)


def _play(controller: Controller, playbook: str, title: str) -> Run:
    with step(f"{title}: ansible-playbook coresplit.aio.{playbook}"):
        run = controller.run(playbook, DECLARATION)
    print(run.output, flush=True)
    return run

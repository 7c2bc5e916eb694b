"""Show the three faults on a real host, and that one converge mends them. Then show pod pools, and measure it all."""

from __future__ import annotations

from lab import faults, pools
from lab.controller import CHECKOUT, Controller, Run, Variables
from lab.errors import LabError
from lab.guest import Guest
from lab.progress import step
from lab.waiting import wait_until
from lab.witness import cpu_list

DECLARATION = {
    "coresplit_platform_cores": 1,
    "coresplit_platform_memory": "512Mi",
    "coresplit_cfs_quota": "disabled",
}
WITH_POOLS = {**DECLARATION, **pools.DECLARATION}
REPORTS = CHECKOUT / ".cache" / "demo"


def demonstrate(guest: Guest) -> None:
    controller = Controller(guest)
    with step("Planting the three faults"):
        faults.plant_founding_faults(guest)
        unreserved = guest.allocatable()
        before = witnessed(guest)
    measuring = {**WITH_POOLS, "coresplit_measure_seconds": 10, "coresplit_report_dir": str(REPORTS)}
    with step("Measuring a baseline: ansible-playbook coresplit.aio.measure"):
        controller.run("measure", measuring).succeeded()
    if _play(controller, "audit", "Auditing the faulty host").rc == 0:
        raise LabError("The audit passed a host that has all three faults.")
    _play(controller, "converge", "Converging").succeeded()
    wait_until(lambda: guest.allocatable() != unreserved, "the Node to show its new Allocatable")
    _play(controller, "audit", "Auditing again").succeeded()
    print(table(before, witnessed(guest)))
    demonstrate_pools(guest)
    baseline = {"coresplit_baseline": str(REPORTS / "measure.json")}
    _play(controller, "measure", "Measuring again, beside the baseline", {**measuring, **baseline}).succeeded()
    print(f"The same as a page: {(REPORTS / 'measure.html').as_uri()}")


def demonstrate_pools(guest: Guest) -> None:
    with step("Starting a busy application, a kube-system pod and a pod for the isolated CPUs"):
        pools.submit(guest, "shop/web", command=pools.stopped_workers(8))
        pools.start(guest, {"kube-system/dns": "burstable", "ran/du-0": "burstable"})
        pools.reports(guest, ["web"])
        before = witnessed_pools(guest)
    _play(Controller(guest), "converge", "Turning pod pools on", WITH_POOLS).succeeded()
    print(table(before, witnessed_pools(guest)))


def capture_for_preview(guest: Guest) -> None:
    faults.plant_founding_faults(guest)
    Controller(guest).run("capture", {"coresplit_capture_dir": str(CHECKOUT / "tests/preview")}).succeeded()


def witnessed(guest: Guest) -> dict[str, str]:
    seen, allocatable = guest.witness(), guest.allocatable()
    return {
        **{f"CPUs of pod {name}": cpus for name, cpus in sorted(seen.pod_cpus.items())},
        **{f"CPUs of {name.replace('init.scope', 'PID 1')}": cpus for name, cpus in seen.daemon_cpus.items()},
        "Allocatable CPU": f"{allocatable.cpu:g}",
        "Allocatable memory": f"{allocatable.memory_ki}Ki",
        "Throttled periods, pod busy": str(guest.throttled_periods_under_load()),
        "Container PIDs": " ".join(map(str, sorted(seen.container_pids.values()))),
    }


def witnessed_pools(guest: Guest) -> dict[str, str]:
    with pools.working(guest, "web") as pids:
        sampled = guest.run(f"for i in 1 2 3; do ps -o psr= -p '{pids}'; done").stdout.split()
    seen = {name: pod for name, pod in guest.witness().pods.items() if name in ("dns", "web", "du-0")}
    return {
        **{f"CPUs of pod {pod.namespace}/{name}": pod.cpus for name, pod in seen.items()},
        "Busy workers of shop/web seen on": cpu_list(frozenset(map(int, sampled))),
        "Container PIDs": " ".join(str(pod.containers["main"].pid) for pod in seen.values()),
    }


def table(before: dict[str, str], after: dict[str, str]) -> str:
    rows = [("", "Before", "After"), *((name, value, after.get(name, "gone")) for name, value in before.items())]
    name_width, value_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{name:{name_width}}   {old:{value_width}}   {new}" for name, old, new in rows)


def _play(controller: Controller, playbook: str, title: str, variables: Variables = DECLARATION) -> Run:
    with step(f"{title}: ansible-playbook coresplit.aio.{playbook}"):
        run = controller.run(playbook, variables)
    print(run.output, flush=True)
    return run

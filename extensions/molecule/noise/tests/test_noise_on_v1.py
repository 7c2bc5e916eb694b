"""Cgroup v1 and Linux 6.1, before any split exists."""

from lab import noise

SETUP = "legacy"


def test_a_service_and_a_timer_job_are_named(guest, controller):
    noise.add_service(guest, "stray", noise.WAKE_OFTEN, cpu=6)
    noise.add_timer_job(guest, "job", 7)
    guest.run("systemctl daemon-reload && systemctl start stray.service job.timer")

    options = {"isolated_cpus": "6-7", "seconds": 5, "trace": True, "allow": ["tracing"]}
    result = controller.module("cpu_usage_info", options)

    assert not result["failed"], result
    print(*result["dedicated_cpus"], *result["disturbances"], *result["unchecked"], sep="\n")
    named = {(each["cpu"], each["owner"]) for each in result["disturbances"]}
    # With no split, a service may start on any CPU before it takes its own mask.
    assert named >= {(6, "stray.service"), (7, "job.service")}
    assert (7, "stray.service") not in named
    assert any(line.startswith("noise-ipi-senders") for line in result["unchecked"])
    assert guest.run("ls /sys/kernel/tracing/instances").stdout == ""

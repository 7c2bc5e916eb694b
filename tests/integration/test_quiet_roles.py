"""The tasks for NIC queues, a quiet kernel and power."""

from support.planned_hosts import step, survey

GROUPS = [{"cpus": "6", "resume_latency_us": 0}]
STEPS = (
    step("nic_queues", ["link_reset"], step={"stage": "nic_queues", "args": {"queues": {"eth0": "combined 2"}}}),
    step("irqs", cpus="0-1", devices=[], workqueues=True),
    step("quiet_kernel", step={"stage": "quiet_kernel", "args": {"values": {"/proc/sys/vm/stat_interval": "10"}}}),
    step("power", groups=GROUPS, exclusive=True),
)


def test_each_step_reaches_its_module_in_order_and_a_link_reset_needs_consent(fleet):
    fleet.add("allowed", survey(*STEPS), allow=["link_reset"]).add("not-asked", survey(*STEPS))

    run = fleet.run("coresplit.aio.converge")

    calls = run.writes("allowed")
    assert [call["module"] for call in calls] == [each["module"] for each in STEPS]
    for index in (0, 2, 3):
        assert calls[index]["args"].items() >= STEPS[index]["args"].items()
    assert (run.writes("not-asked"), run.said("this needs link_reset")) == ([], True)

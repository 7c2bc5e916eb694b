"""Trial boots under a GRUB password, set as the CIS benchmark's usual remedy has it. The tests run in file order."""

import re

import pytest
from lab.controller import Controller
from lab.reboots import run_through_trips
from support.guests import MEMORY, audit, failure

SETUP = "grub"
NODE = {
    **MEMORY,
    "coresplit_platform_cores": 1,
    "coresplit_isolated_cpus": "6-7",
    "coresplit_boot_isolation": ["isolated"],
    "coresplit_allow": ["kubelet_restart", "pod_disruption", "reboot"],
}
ISOLATION = "isolcpus=managed_irq,domain,6-7"
LOCK_GRUB = """printf 'set superusers="admin"\\npassword admin lab\\n' >> /etc/grub.d/40_custom
    sed -i 's/^CLASS="/CLASS="--unrestricted /' /etc/grub.d/10_linux && update-grub"""


@pytest.fixture(scope="module")
def node(guests):
    guests[0].pause()
    guests[1].run(LOCK_GRUB)
    return guests[1]


@pytest.fixture(scope="module")
def controller(node):
    return Controller(node)


def converge(node, controller, variables):
    return run_through_trips(node, lambda: controller.start("converge", variables))[-1]


def test_a_trial_passes_and_leaves_no_setting_of_its_own(node, controller):
    controller.run("converge", {**NODE, "coresplit_boot_isolation": None}).succeeded()
    node.run("echo 0 > /proc/sys/kernel/panic")  # Not the trial's 10, which a starting kubelet sets too.

    run = converge(node, controller, NODE).succeeded()

    assert ISOLATION in node.read("/proc/cmdline")
    assert ISOLATION in node.read("/boot/grub/grub.cfg")
    assert b"Enter username" not in node.console()
    said = run.output.partition("Result for")[2]
    assert (node.read("/proc/sys/kernel/panic"), "reboot" in said.lower()) == ("0\n", True)


def test_managed_irq_is_not_advised_where_it_is_in_force(controller):
    fixes = [finding["fix"] for finding in audit(controller).values()]

    assert not [fix for fix in fixes if "isolcpus=managed_irq,6-7" in fix]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("rdinit=/bin/true", "came back on its old ones"), ("systemd.mask=containerd.service", r"containerd\.sock")],
    ids=["panic", "no_kubelet"],
)
def test_a_failed_trial_falls_back_and_is_forgotten(node, controller, argument, cause):
    trial = {**NODE, "coresplit_boot_arguments": [argument], "coresplit_kubelet_timeout": 60}

    message = failure(converge(node, controller, trial))

    assert argument not in node.read("/proc/cmdline") + node.read("/boot/grub/grub.cfg")
    assert ISOLATION in node.read("/proc/cmdline")
    assert b"Attempted to kill init" in node.console() or "rdinit" not in argument
    node.wait_until_ready()
    node.wait_for_boot_service()
    is_tried_again = argument in controller.run("converge", check=True).succeeded().output
    assert (is_tried_again, bool(re.search(cause, message))) == (False, True), message


def test_after_reset_the_audit_says_that_a_reboot_is_pending(node, controller):
    controller.run("reset", {"coresplit_allow": NODE["coresplit_allow"]}).succeeded()

    assert ISOLATION not in node.read("/boot/grub/grub.cfg")
    assert "reboot-pending" in audit(controller)

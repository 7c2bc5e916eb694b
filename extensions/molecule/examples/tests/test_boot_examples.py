"""The examples of boot_arguments, which need GRUB."""

from support.examples import run_examples

SETUP = "grub"


def test_the_examples_work(guests, tmp_path):
    guests[0].pause()

    later, armed, _reboot, kept = run_examples("boot_arguments", guests[1], tmp_path).values()

    assert (later["reboot_pending"], armed["trial"], kept["trial"]) == (True, "armed", "confirmed")
    assert "skew_tick=1 nosoftlockup" in guests[1].read("/proc/cmdline")
    assert "skew_tick=1 nosoftlockup\n" in guests[1].read("/boot/grub/grub.cfg")

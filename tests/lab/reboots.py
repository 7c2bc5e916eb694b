"""Playbooks that reboot a guest. Its emulated CPUs sometimes trip over the code that a booting kernel patches."""

from __future__ import annotations

from collections.abc import Callable

from lab.controller import Job, Run
from lab.guest import Guest
from lab.monitor import ask
from lab.progress import say
from lab.waiting import wait_until

_TRIP = b"Oops: int3: 0000 [#1]"
_HALT = b"end Kernel panic"  # Printed only where no `panic=` reboots it.


def run_through_trips(guest: Guest, start: Callable[[], Job]) -> list[Run]:
    """A boot that trips is reset. If it was a trial, the product has fallen back, so the playbook is run again."""
    runs: list[Run] = []
    while True:
        trips, halts = guest.console().count(_TRIP), guest.console().count(_HALT)
        runs.append(_attend(guest, start()))
        if guest.console().count(_TRIP) - trips <= guest.console().count(_HALT) - halts:
            return runs


def _attend(guest: Guest, job: Job) -> Run:
    seen = guest.console()

    def has_ended() -> bool:
        nonlocal seen
        news = guest.console()[len(seen) :]
        if _TRIP in news and _HALT in news:
            say(f"{guest.name}'s kernel did not come up. Resetting the machine.")
            seen = guest.console()
            ask(guest.folder / f"{guest.name}.qmp", "system_reset")
        return not job.is_running()

    try:
        wait_until(has_ended, "the playbook", timeout=1800, interval=2)
        return job.wait()
    finally:
        job.kill()

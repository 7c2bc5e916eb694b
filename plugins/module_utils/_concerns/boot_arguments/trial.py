# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A boot that is tried once. Whatever goes wrong in it, the next one has the old arguments."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ..._core import kernel_arguments
from ..._host import command_line
from ..._system import files, systemd
from ..._system.installation import unit_path
from ..._system.machine import Machine
from .loaders.base import Loader
from .state import TIMER, State, Trial, save

_MARK = f"systemd.wants={TIMER}"  # It also starts the timer, in that boot alone.
# A panic, and an initramfs that finds no root, reboot instead of waiting for somebody.
_PANIC_SECONDS = "10"
_SAFEGUARDS = (_MARK, f"panic={_PANIC_SECONDS}", "rd.shell=0", "rd.emergency=reboot")
_PANIC = "/proc/sys/kernel/panic"


def arm(loader: Loader, state: State, trial: Trial, whole: Sequence[str], seconds: int) -> None:
    """The one-shot entry is set last, so that no trial can boot without its timer."""
    machine = loader.machine
    save(machine, replace(state, trial=replace(trial, panic=machine.value(_PANIC) or "")))
    try:
        files.write_checked(machine, {unit_path(TIMER): _timer(seconds)})
        loader.arm([*whole, *_SAFEGUARDS])
    except BaseException:
        clear(loader, state)
        raise


def is_this_boot(machine: Machine) -> bool:
    return _MARK in command_line.booted(machine)


def stop_timer(machine: Machine) -> None:
    if is_this_boot(machine):
        machine.run(["systemctl", "stop", TIMER], check=machine.exists(unit_path(TIMER)))


def end_safeguards(machine: Machine, tried: Trial) -> str:
    """After a trial that passed. Returns what happened, for the user."""
    # A kubelet sets kernel.panic itself as it starts, so beside one the old value is right whatever the arguments say.
    given = None if tried.had_kubelet else kernel_arguments.value(tried.arguments, "panic")
    if (panic := given or tried.panic) and machine.value(_PANIC) == _PANIC_SECONDS:
        with contextlib.suppress(OSError):  # The note has the value that is read back.
            machine.set_value(_PANIC, panic)
    now = machine.value(_PANIC)
    setting = f" kernel.panic is {now}{', as it was before the trial' if now == tried.panic else ''}." if now else ""
    return (
        "The host was rebooted, and the new boot arguments passed their trial and are now permanent. Until the next "
        f"boot, /proc/cmdline also shows the trial's own: {' '.join(_SAFEGUARDS)}. Its timer is stopped.{setting}"
    )


def clear(loader: Loader, state: State) -> None:
    stop_timer(loader.machine)
    loader.disarm()
    files.put(loader.machine, unit_path(TIMER), None)
    save(loader.machine, replace(state, trial=None))


def _timer(seconds: int) -> str:
    return f"""{systemd.HEADER}[Unit]
Description=Reboot to the old boot arguments, unless the new ones are confirmed
# It must run in a boot that gets no further than an emergency shell.
DefaultDependencies=no
IgnoreOnIsolate=yes
FailureAction=reboot-force

[Service]
ExecStart=/bin/sleep infinity
RuntimeMaxSec={seconds}
"""

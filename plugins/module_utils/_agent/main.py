# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The entry point from systemd. With no argument it keeps the whole split; an area or a concern's command does less."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from .._core.errors import Refusal, SplitError
from .._system import lock
from .._system.machine import Machine
from .._system.program import AUDIT, PATH, RECOVER, WATCH, log


def main() -> int:
    return run(Machine(), sys.argv[1:])


def run(machine: Machine, arguments: Sequence[str] = ()) -> int:
    try:
        _dispatch(machine, arguments)
    except Refusal as reason:
        log(f"Confining nothing. {reason}")
    except (SplitError, OSError) as error:
        log(f"Some CPU settings could not be applied. {error}")
        return 1
    return 0


def _dispatch(machine: Machine, arguments: Sequence[str]) -> None:
    # Each import is made where it is needed, so that the watcher stays small and standing back costs next to nothing.
    if arguments and arguments[0] == WATCH:
        from .watcher.loop import watch

        watch(machine, [sys.executable, "-I", PATH])
    elif arguments and arguments[0] == AUDIT:
        from . import self_audit

        self_audit.run(machine, *arguments[1:2])
    elif arguments and arguments[0] == RECOVER:
        from .recovery import recover

        recover(machine)
    else:
        _keep(machine, arguments)


def _keep(machine: Machine, arguments: Sequence[str]) -> None:
    stamp = lock.stamp(machine)
    if not arguments:
        _stand_back_for_a_run(machine)
    from .._concerns.registry import CONCERNS
    from . import boot

    commands = {name: command for concern in CONCERNS for name, command in concern.commands.items()}
    if not arguments:
        boot.keep(machine, stamp)
    elif arguments[0] in commands:
        commands[arguments[0]](machine)
    else:
        _stand_back_for_a_run(machine)
        boot.fail_on(boot.apply_recorded(machine, stamp, arguments))


def _stand_back_for_a_run(machine: Machine) -> None:
    if lock.is_held(machine):
        raise Refusal("A run is changing this host, and will finish the job.")

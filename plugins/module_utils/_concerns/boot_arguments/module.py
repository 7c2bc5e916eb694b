# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""boot_arguments: give the kernel these arguments, and keep everyone else's."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._core import inputs, kernel_arguments
from ..._core.changes import PAGES, Change
from ..._core.errors import Failure, Refusal, SplitError
from ..._core.steps import REBOOT, read_consents, require_consent
from ..._host import command_line
from ..._host.command_line import booted, displaced, has_all, reserved_pages, without
from ..._host.host import Host
from ..._host.observe import observe
from ..._host.pages import kernel, originals
from ..._host.tuning import can_be_tickless
from ..._system.machine import Machine
from ..._system.record import boot_id
from ..._system.session import Session
from . import cpus, derive, outgoing, pages, proof, state, trial, unproved
from .loaders import choice
from .loaders.base import Loader
from .state import State, Trial

NAME = "boot_arguments"
DEFAULT_TIMEOUT = 600
_KIND = "boot arguments"
_UNTRIED = "The new boot arguments are written but untried, and take effect at the next reboot."


@dataclass(frozen=True)
class Plan:
    ours: tuple[str, ...] = ()  # Without the pages that the boot loader reserves already.
    changes: tuple[Change, ...] = ()
    whole: tuple[str, ...] = ()  # The new command line.
    replaced: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    in_force: bool = True
    tries: bool = False
    risks: tuple[str, ...] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return (REBOOT,) if self.tries else ()

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.in_force or not self.changes:
            return ()
        return self.risks if self.tries else (*self.risks, _UNTRIED)


def plan(machine: Machine, host: Host, ours: Sequence[str], mode: str, prefix: str = "") -> Plan:
    old = state.load(machine)
    if not ours and not (old.arguments or old.trial):
        return Plan()
    choice.check_owner(machine, host, ours)
    loader = choice.require(machine, ours)
    planned = _edit(machine, old, _entry(loader), ours)
    ours = planned.ours
    if planned.changes:
        pages.check(machine, ours, without(planned.whole, ours))
        _check_tickless(machine, ours)
        planned = replace(planned, risks=tuple(cpus.warnings(ours, host.topology)))
    if old.trial:
        planned = replace(
            planned, changes=(*planned.changes, Change(_KIND, "on trial", _text(old.trial.arguments), None))
        )
    is_written = tuple(ours) == old.arguments and not any(change.target == "in GRUB" for change in planned.changes)
    wants_trial = mode == derive.TRIAL and not (is_written or planned.in_force)
    if wants_trial and (reason := loader.why_no_trial()):
        raise Refusal(
            f"Nothing was changed: new boot arguments cannot be tried once here, as {reason}. "
            f"Set {prefix}reboot: later to write them untried, then reboot with a console at hand."
        )
    return replace(planned, tries=wants_trial or (_has_booted(machine, old) and trial.is_this_boot(machine)))


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    machine, prefix = session.machine, "coresplit_" if session.run else ""
    ours = command_line.read_arguments(params["arguments"], "arguments")
    mode = str(derive.OPTIONS[derive.REBOOT].read(params.get("reboot") or derive.TRIAL, "reboot"))
    seconds = inputs.count(params.get("timeout") or DEFAULT_TIMEOUT, "timeout")
    allow, old = read_consents(params.get("allow")), state.load(machine)
    if old.trial and _has_booted(machine, old) and not session.check_mode:
        if note := _conclude(session, old, old.trial, ours, seconds):
            return {**_result(machine, old.trial.arguments, (), "confirmed"), "note": note}
        old = state.load(machine)
    host = observe(machine, api=False, interrupts=False)
    planned = plan(machine, host, ours, mode, prefix)
    ours = list(planned.ours)
    session.changes += planned.changes if session.check_mode else ()
    session.warnings += planned.warnings
    if session.check_mode or not planned.changes:
        return _result(machine, ours, planned.needs, None)
    require_consent(planned.needs, allow, f"{prefix}allow")
    session.lock()
    _note_pages(session, reserved_pages(ours))
    loader = choice.require(machine, ours)
    if planned.tries:
        had_kubelet = bool(host.kubelet and host.kubelet.pid and host.kubelet.initialised)
        armed = Trial(tuple(ours), planned.dropped, boot_id(machine), had_kubelet)
        trial.arm(loader, old, armed, planned.whole, seconds)
    else:
        _write(loader, old, ours, planned)
    session.changes += planned.changes
    return _result(machine, ours, planned.needs, "armed" if planned.tries else None)


def undo(session: Session) -> None:
    machine, old = session.machine, state.load(session.machine)
    if not (old.arguments or old.trial):  # At most a note of a failed trial, or of a removal, is left.
        if old != State() and session.begin([Change(_KIND, "noted", state.PATH, None)]):
            state.save(machine, State())
        is_pending = old.is_pending(booted(machine), boot_id(machine))
    else:
        loader = choice.require(machine, ())
        planned = _edit(machine, old, _entry(loader), ())
        is_pending = not planned.in_force or bool(old.trial and trial.is_this_boot(machine))
        if session.begin([Change(_KIND, "of ours", _text(old.arguments), None)]):
            _write(loader, old, (), replace(planned, in_force=True))  # Only the note in /run stays.
    if is_pending or outgoing.load(machine):
        session.warnings.append("A reboot is pending: until then, the kernel runs with the boot arguments that we set.")


def has_fallen_back(machine: Machine, old: State) -> bool:
    """Whether a trial has had its boot, and the host is on the old arguments again."""
    if old.trial is None or not _has_booted(machine, old):
        return False
    return not trial.is_this_boot(machine) and not _is_in_force(machine, old.trial.arguments, old.trial.dropped)


def _note_pages(session: Session, sizes: Collection[int]) -> None:
    """For sizes that a reboot is about to change, so that reset knows their counts."""
    machine, session.concern = session.machine, originals.CONCERN
    pools = (item for item in kernel.read_pools(machine).items() if item[0][0] in sizes)
    session.adopt([Change(PAGES, kernel.path(machine, place), str(pool.pages), None) for place, pool in pools])


def _check_tickless(machine: Machine, ours: Sequence[str]) -> None:
    flagged = ("isolcpus",) if "nohz" in kernel_arguments.isolation_flags(ours) else ()
    asked = [word for word in ours if kernel_arguments.key(word) in ("nohz_full", *flagged)]
    if asked and not can_be_tickless(machine):
        raise Refusal(
            f"Nothing was changed: this kernel has no tickless mode (CONFIG_NO_HZ_FULL), and would drop {asked[0]}. "
            "Leave out nohz_full and the nohz flag of isolcpus, or boot a kernel that has that mode."
        )


def _others(old: State, now: Sequence[str]) -> list[str]:
    others = without(now, old.arguments)
    return [*others, *(word for word in old.replaced if word not in others)]


def _edit(machine: Machine, old: State, now: Sequence[str], ours: Sequence[str]) -> Plan:
    others = _others(old, now)
    ours = pages.without_reserved(machine, ours, others)
    replaced = displaced(others, ours)
    whole = (*(word for word in others if word not in replaced), *ours)
    dropped = tuple(word for word in now if word not in whole)
    changes = []
    if tuple(ours) != old.arguments or not has_all(now, ours):
        changes.append(Change(_KIND, "in GRUB", _text([*dropped, *(w for w in ours if w in now)]), _text(ours)))
    return Plan(tuple(ours), tuple(changes), whole, tuple(replaced), dropped, _is_in_force(machine, ours, dropped))


def _conclude(session: Session, old: State, tried: Trial, ours: Sequence[str], seconds: int) -> str:
    """After the reboot. Returns a note if the arguments are now permanent, and nothing if they are no longer wanted."""
    machine = session.machine
    # After a fall-back no timer is running, so a short one is no reason to hurry.
    patience = (seconds if trial.is_this_boot(machine) else max(seconds, DEFAULT_TIMEOUT)) / 2
    fault = proof.kubelet_fault(machine, patience) if tried.had_kubelet else ""
    log = proof.kubelet_log(machine) if fault else ""
    session.lock()
    loader = choice.require(machine, ours)
    others = _others(old, loader.arguments() or ())
    is_wanted = list(tried.arguments) == pages.without_reserved(machine, ours, others)
    failed = f"The boot arguments {_text(tried.arguments)} failed their trial"

    def forgetting() -> State:
        return replace(old, failed=tried.arguments) if unproved.forget(machine, old, tried.arguments, others) else old

    if has_fallen_back(machine, old):
        trial.clear(loader, forgetting())
        message = f"{failed}: {tried.fault or 'that boot panicked, or was not reached and confirmed in time'}."
        if not is_wanted:
            session.changes.append(Change(_KIND, "on trial", _text(tried.arguments), None))
            session.warnings.append(message + _quoting(tried.log))
            return ""
        now = f"is back on its old ones, but {fault}" if fault else "came back on its old ones"
        fix = "Mend them" if tried.fault else "Check its console log and `journalctl --boot=-1`, mend them"
        raise Failure(f"{message} The host {now}. {fix}, and run again.{_quoting(tried.log or log)}", trial="fell_back")
    faults = [] if _is_in_force(machine, tried.arguments, tried.dropped) else ["/proc/cmdline has other arguments"]
    faults += [*proof.kernel_faults(machine, tried.arguments), fault, "" if is_wanted else "others are wanted now"]
    if cause := "; ".join(filter(None, faults)):
        state.save(machine, replace(forgetting(), trial=replace(tried, fault=cause, log=log)))
        raise Failure(
            f"{failed}: {cause}. The next boot has the old ones: reboot now, or leave that to the host's own timer."
            + _quoting(log),
            trial="rejected",
        )
    planned = _edit(machine, old, _entry(loader), ours)
    trial.stop_timer(machine)  # First: it must not cut a write to the menu short.
    _write(loader, old, planned.ours, planned)
    session.changes += planned.changes
    return trial.end_safeguards(machine, tried)


def _quoting(log: str) -> str:
    return f"\nThe kubelet's log:\n{log}" if log else ""


def _write(loader: Loader, old: State, ours: Sequence[str], planned: Plan) -> None:
    machine = loader.machine
    if old.trial:
        trial.clear(loader, old)
    new = State(tuple(ours), planned.replaced, "" if planned.in_force else boot_id(machine))
    before = _entry(loader)
    state.save(machine, new)  # First, so that reset knows of whatever a crash leaves in the menu.
    try:
        if ours or old.arguments:
            loader.make_permanent(ours, planned.whole)
        if not has_all(after := _entry(loader), ours):
            raise Failure(
                f"{loader.name} left the running kernel's entry with: {_text(after)}. Something overrides ours."
            )
    except SplitError as error:
        loader.make_permanent(old.arguments, before)
        state.save(machine, replace(old, trial=None))
        raise Failure(f"The boot arguments were not made permanent, and the old ones are back: {error}") from None
    outgoing.note(machine, (*old.arguments, *(old.trial.arguments if old.trial else ())), planned.whole)


def _entry(loader: Loader) -> list[str]:
    words = loader.arguments()
    if words is None:
        raise Refusal(
            f"Nothing was changed: {loader.menu} has no entry for the running kernel. Boot one that is installed."
        )
    if "--" in words:
        raise Refusal(f"Nothing was changed: the entry in {loader.menu} has `--`, so ours would go to init. Remove it.")
    return words


def _has_booted(machine: Machine, old: State) -> bool:
    return old.trial is not None and old.trial.armed_in != boot_id(machine)


def _is_in_force(machine: Machine, ours: Sequence[str], dropped: Sequence[str]) -> bool:
    words = booted(machine)
    return has_all(words, ours) and not set(dropped).intersection(words)


def _text(words: Sequence[str]) -> str:
    return " ".join(words) or "none"


def _result(machine: Machine, ours: Sequence[str], needs: Sequence[str], stage: str | None) -> dict[str, object]:
    pending = stage == "armed" or state.load(machine).is_pending(booted(machine), boot_id(machine))
    pending = pending or bool(outgoing.load(machine))
    return {"arguments": list(ours), "needs": list(needs), "trial": stage, "reboot_pending": pending}

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""irq_affinity: steer IRQs and unbound kernel work to CPUs, and keep irqbalance from undoing that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._core import inputs
from ..._core.changes import FILE, IRQ, Change
from ..._core.cpuset import CpuSet
from ..._core.devices import whole_address
from ..._core.errors import Failure, Refusal, quoted
from ..._core.topology import Topology
from ..._host.host import Host
from ..._host.irqs import irqbalance, kernel, service
from ..._host.irqs import model as irqs
from ..._host.irqs.model import Interrupts, Irq, Irqbalance, Refused
from ..._system import files, systemd
from ..._system.devices import read_devices
from ..._system.machine import Machine
from ..._system.record import Original, Record, boot_id, load
from ..._system.session import Session
from ..._system.sysfs import read_topology
from . import bans, devices
from .writing import save_refusals, write_mask

NAME = "irq_affinity"
CONCERN = "irqs"
_TITLES = {irqs.DEFAULT_MASK: "default", irqs.WORKQUEUE_MASK: "workqueues", irqs.WRITEBACK_MASK: "writeback"}


@dataclass(frozen=True)
class Plan:
    changes: list[Change]  # irqbalance's files first, or it would undo the rest.
    unmovable: dict[str, str]  # The reason, by affinity file.
    warnings: list[str]


def decide(machine: Machine, host: Host, args: Mapping[str, Any]) -> Plan:
    return _decide(machine, host.topology, host.interrupts, args) if host.interrupts else Plan([], {}, [])


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    session.concern = CONCERN
    machine = session.machine
    topology, interrupts = read_topology(machine), kernel.read_interrupts(machine)
    if interrupts is None:
        raise Refusal("/proc/irq lists no IRQ, as in a container. Run this on the host itself.")
    if params.get("devices") is None and params.get("cpus") is not None:
        params = {**params, "devices": devices.last_given(machine, interrupts.irqs)}
    decided = _decide(machine, topology, interrupts, params)
    session.warnings += decided.warnings
    if decided.changes:
        session.adopt(bans.crio_copies(machine, load(machine), topology.online))
    refused = _apply(session, decided.changes, interrupts, topology.online)
    if not session.check_mode:
        devices.remember(machine, params["devices"])
    lasting = {path: each for path, each in refused.items() if each.reason != irqs.BUSY}
    if lasting:
        save_refusals(machine, {**interrupts.refused, **lasting})
    reasons = {**decided.unmovable, **{path: each.reason for path, each in refused.items()}}
    session.warnings += _warnings(reasons)
    written = {change.target for change in decided.changes} - set(refused)
    return {
        "moved": [irq.number for irq in interrupts.irqs if irq.path in written],
        "unmovable": [
            {"irq": irq.number, "devices": list(irq.devices), "cpus": str(irq.cpus), "reason": reasons[irq.path]}
            for irq in interrupts.irqs
            if irq.path in reasons
        ],
    }


def undo(session: Session, host: Host, record: Record) -> None:
    machine, online = session.machine, host.topology.online
    interrupts = kernel.read_interrupts(machine)
    decided = _decide_undo(machine, online, interrupts, record)
    session.warnings += decided.warnings
    for path, each in _apply(session, decided.changes, interrupts, online).items():
        session.warnings.append(f'{path} could not go back to "{each.cpus}": {each.reason}.')
    if interrupts and interrupts.refused and not session.check_mode:
        save_refusals(machine, {})


def _decide(machine: Machine, topology: Topology, interrupts: Interrupts, args: Mapping[str, Any]) -> Plan:
    online = topology.online
    cpus = None if args.get("cpus") is None else inputs.online_cpus(args["cpus"], "cpus", online)
    if cpus is None and not args.get("devices"):
        raise Refusal('Neither cpus nor devices was given. Set cpus, like "0-1", or devices.')
    chosen, addresses, warnings = _choose(machine, interrupts.irqs, args.get("devices") or (), online)
    changes = []
    if balancer := interrupts.irqbalance:
        banned = [irq for irq in chosen if irq.movable]
        changes += bans.edits(machine, balancer, online, cpus, interrupts.irqs, banned, addresses)
        if banned and (obstacle := bans.obstacle(balancer)):
            warnings.append(f"irqbalance will move the devices' IRQs again: {obstacle}. Add it to ExecStart.")
    workqueues = inputs.boolean(args.get("workqueues") or False, "workqueues")
    steered = [
        (path, _TITLES[path], now, cpus)
        for path, now in _shared_masks(interrupts).items()
        if cpus and now & online != cpus and (workqueues or path == irqs.DEFAULT_MASK)
    ]
    unmovable = {}
    for irq in interrupts.irqs:
        wanted = chosen.get(irq, cpus)
        # Part of the wanted CPUs is right too: irqbalance narrows each IRQ to one.
        if wanted is None or (irq.cpus & online and irq.cpus & online <= wanted):
            continue
        if irq.movable:
            steered.append((irq.path, irq.title, irq.cpus, wanted))
        else:
            unmovable[irq.path] = irqs.IMMOVABLE
    for path, title, now, wanted in steered:
        known = interrupts.refused.get(path)
        if known and known.cpus == wanted:
            unmovable[path] = known.reason
        else:
            changes.append(Change(IRQ, path, str(now), str(wanted), title))
    return Plan(changes, unmovable, warnings)


def _choose(
    machine: Machine, found: Sequence[Irq], choices: Sequence[Mapping[str, Any]], online: CpuSet
) -> tuple[dict[Irq, CpuSet], dict[int, str], list[str]]:
    """The CPUs for each IRQ that a choice matches; the addresses of whole devices' IRQs; and warnings for the rest."""
    chosen: dict[Irq, CpuSet] = {}
    whole: set[int] = set()
    warnings = []
    present = read_devices(machine) if choices else {}
    for choice in choices:
        pattern = str(choice["name"])
        cpus = inputs.online_cpus(choice["cpus"], f"The cpus of device {quoted(pattern)},", online)
        whole |= devices.owned(pattern, present)
        matches = devices.matching(pattern, found, present)
        chosen = {**dict.fromkeys(matches, cpus), **chosen}
        if not matches:
            warnings.append(f"Device {quoted(pattern)} has no IRQ. See /proc/interrupts for the names.")
    addresses = {number: name for name, each in present.items() if whole_address(name) for number in each.irqs & whole}
    return chosen, addresses, warnings


def _shared_masks(interrupts: Interrupts) -> dict[str, CpuSet]:
    masks = (interrupts.default, interrupts.workqueues, interrupts.writeback)
    return {path: mask for path, mask in zip(_TITLES, masks) if mask is not None}


def _decide_undo(machine: Machine, online: CpuSet, interrupts: Interrupts | None, record: Record) -> Plan:
    decided = Plan([], {}, [])
    for entry in record.of_concern(CONCERN, FILE):
        _undo_file(machine, entry, online, decided)
    copies = bans.crio_copies(machine, record, online)
    decided.changes.extend(files.file_changes(machine, {copy.target: None for copy in copies}))
    if interrupts is None:
        return decided
    boot = boot_id(machine)
    entries = {entry.target: entry for entry in record.of_kind(IRQ) if entry.boot == boot}
    masks = {**_shared_masks(interrupts), **{irq.path: irq.cpus for irq in interrupts.irqs if irq.movable}}
    titles = {**_TITLES, **{irq.path: irq.title for irq in interrupts.irqs}}
    default = entries.get(irqs.DEFAULT_MASK)
    for path, now in masks.items():
        # An IRQ that was set up since took our default mask, and has no entry.
        took_default = default and path not in _TITLES and str(now) == default.ours
        known = entries.get(path) or (default if took_default else None)
        if known is None or str(now) == known.original:
            continue
        # irqbalance may have moved an IRQ to any of the CPUs that a later run gave it.
        ours = (known, default) if default and path not in _TITLES else (known,)
        # When a CPU goes offline, the kernel or a driver may give an IRQ all the others.
        is_reset = now == online and online < CpuSet.parse(known.original or "")
        if is_reset or any(now & online <= CpuSet.parse(entry.ours or "") for entry in ours):
            decided.changes.append(Change(IRQ, path, str(now), known.original, titles[path]))
        else:
            decided.warnings.append(f'Someone else has since set {path} to "{now}". It stays so.')
    return decided


def _undo_file(machine: Machine, entry: Original, online: CpuSet, decided: Plan) -> None:
    path, text = entry.target, machine.read(entry.target)
    if text is None or text == entry.original:
        return
    wanted = entry.original
    if text != entry.ours and path not in (bans.POLICY, bans.CRIO_COPY) and not _is_drop_in(path):
        wanted, foreign = irqbalance.take_back(text, entry.original or "", entry.ours or "", path, online)
        kept = f", except {' and '.join(foreign)}, which they changed" if foreign else ""
        decided.warnings.append(f"Someone else has since edited {path}. Only our own settings are taken back{kept}.")
    decided.changes.extend(files.file_changes(machine, {path: wanted}))


def _apply(
    session: Session, changes: Sequence[Change], interrupts: Interrupts | None, online: CpuSet
) -> dict[str, Refused]:
    """What the kernel refused, by affinity file."""
    machine = session.machine
    if not session.begin(changes):
        return {}
    refused, done = {}, set()
    try:
        if edits := [change for change in changes if change.kind == FILE]:
            _configure(machine, edits, interrupts.irqbalance if interrupts else None)
            done.update(edits)
        for change in (change for change in changes if change.kind == IRQ):
            if reason := _steer(machine, change, online):
                refused[change.target] = Refused(reason, CpuSet.parse(change.after or ""))
            else:
                done.add(change)
    finally:
        session.retract([change for change in changes if change not in done])
    return refused


def _is_drop_in(path: str) -> bool:
    return path.endswith(f"/{service.DROP_IN_NAME}")


def _configure(machine: Machine, edits: Sequence[Change], balancer: Irqbalance | None) -> None:
    def put(path: str, text: str | None) -> None:
        if text is None and _is_drop_in(path):
            files.remove_with_folder(machine, path)
        else:
            files.put(machine, path, text, mode=0o755 if path == bans.POLICY else 0o644)
        if _is_drop_in(path):
            systemd.reload(machine)

    restarts = balancer and balancer.running and any(edit.target != bans.CRIO_COPY for edit in edits)
    unit = balancer.unit if balancer else ""
    written = []
    try:
        for edit in edits:
            put(edit.target, edit.after)
            written.append(edit)
        if restarts:
            systemd.systemctl(machine, "try-restart", unit)
    except Failure as error:
        # Or the next run would find the files right, and never restart it.
        for edit in written:
            put(edit.target, edit.before)
        if len(written) < len(edits):
            raise
        machine.run(["systemctl", "restart", unit], check=False)
        raise Failure(
            f"irqbalance did not restart, so its settings are as they were and no IRQ has moved: {error} "
            f"See `journalctl -u {unit}`."
        ) from None


def _steer(machine: Machine, change: Change, online: CpuSet) -> str | None:
    """Why the mask did not change, if it did not."""
    wanted = CpuSet.parse(change.after or "")
    if reason := write_mask(machine, change.target, wanted):
        return reason
    now = kernel.read_mask(machine, change.target)
    return None if now and str(now) != change.before and now & online <= wanted else irqs.NOT_KEPT


def _warnings(reasons: Mapping[str, str]) -> list[str]:
    """For the refusals that an operator can do something about."""
    found = [f"The kernel did not take the mask in {path}: {reasons[path]}." for path in _TITLES if path in reasons]
    if count := list(reasons.values()).count(irqs.NO_VECTORS):
        found.append(
            f"The CPUs ran out of interrupt vectors, so {count} of the IRQs did not move. "
            "Give them more CPUs, or give the devices fewer queues."
        )
    return found

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds a host's kubelet: its distribution, its files, and what its process runs with."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._core.errors import Refusal
from ..._core.processes import Process
from ..._system import record, sysfs, systemd
from ..._system.machine import Machine
from ..._system.unit_command import Command, read_command, variables
from ..distributions.base import STOCK_UNIT, Clues, Distribution, KubeletProcess
from ..distributions.registry import BY_NAME, DISTRIBUTIONS, UNKNOWN
from . import checkpoints, effect, kubelet_start, sources
from .fields import BY_FLAG, FIELDS, MANAGED, same
from .merge import differences, last_flag, merge, unknown_keys
from .paths import checked_paths, saved_paths
from .preconditions import read_preconditions
from .process import age, find_process
from .state import CONFIG, DROP_IN_SWITCH, FIXED, Kubelet, Origin, Paths, Settings, Source
from .version import recorded_version, with_version

JOURNAL = f"{record.FOLDER}/kubelet-journal.json"
_PROVEN_SECONDS = 120  # A kubelet that rejects something exits well before.
_CLOCK_SLACK = 1  # Seconds. A process's start and a file's time come from different clocks.
_UNIT_WORDS = {"kube", *(each.name for each in DISTRIBUTIONS if each.markers)}


def read_kubelet(machine: Machine, processes: Sequence[Process] | None, paths: Paths | None = None) -> Kubelet | None:
    process = find_process(machine, processes)
    paths = checked_paths(machine, paths, process) if paths else saved_paths(machine, process)
    distribution = _recognise(machine, process, paths)
    return _read(machine, distribution, process, paths) if distribution else None


def expected_kubelet(machine: Machine) -> Kubelet:
    """Stands in for one on a host that shows no sign of any."""
    return _read(machine, UNKNOWN, None, Paths())


def reread(machine: Machine, kubelet: Kubelet) -> Kubelet:
    """The same kubelet, with what `machine` has in its files."""
    command = read_command(machine, kubelet.unit)
    flagged = sources.flag_sources(machine, BY_NAME[kubelet.distribution], command, kubelet.paths)
    return _with_files(machine, kubelet, command, flagged)


def with_checkpoints(machine: Machine, kubelet: Kubelet) -> Kubelet:
    cpu_path, memory_path = checkpoint_paths(kubelet)
    cpus, memory = machine.read(cpu_path), machine.read(memory_path)
    kubelet = replace(
        kubelet,
        cpu_checkpoint=None if cpus is None else checkpoints.parse_cpu(cpus, cpu_path),
        memory_checkpoint=None if memory is None else checkpoints.parse_memory(memory, memory_path),
    )
    if kubelet.traits.assigns_reserved and kubelet.cpu_checkpoint:
        return checkpoints.with_exclusive_only(kubelet, sysfs.read_topology(machine))
    return kubelet


def checkpoint_paths(kubelet: Kubelet) -> list[str]:
    return [f"{kubelet.root_dir}/{name}" for name in (checkpoints.CPU_FILE, checkpoints.MEMORY_FILE)]


def _recognise(machine: Machine, process: KubeletProcess | None, paths: Paths) -> Distribution | None:
    clues = Clues(process, read_command(machine, _unit(machine, Distribution(), process, paths)), paths)
    return next((each for each in DISTRIBUTIONS if each.is_mine(machine, clues)), None)


def _unit(machine: Machine, distribution: Distribution, process: KubeletProcess | None, paths: Paths) -> str:
    """Never a service that merely holds the process, such as the SSH server that someone started it from."""
    held = [unit for unit in (process.units if process else ()) if any(word in unit for word in _UNIT_WORDS)]
    if paths.service or held or len(distribution.units) == 1:
        return paths.service or [*held, *distribution.units][0]
    wanted = machine.entries("/etc/systemd/system/multi-user.target.wants")
    return min(distribution.units, key=lambda unit: (unit not in wanted, not systemd.is_installed(machine, unit)))


def _read(machine: Machine, distribution: Distribution, process: KubeletProcess | None, paths: Paths) -> Kubelet:
    unit = _unit(machine, distribution, process, paths)
    command = read_command(machine, unit)
    flagged = sources.flag_sources(machine, distribution, command, paths)
    started_with = process.source if process and not distribution.embedded else None
    program = _program(distribution, command, process)
    is_explained = command.is_spelt_out and STOCK_UNIT in distribution.units and not (process and process.in_container)
    implied = None if is_explained else started_with or sources.default_flags(machine, distribution, command)
    kubelet = Kubelet(
        distribution.name,
        recorded_version(machine, distribution, command, program),
        process.pid if process else None,
        unit,
        configured=Settings(),
        running=None,
        owner=distribution.name if distribution.owns_kubelet else None,
        traits=distribution.read_traits(machine),
        program=program,
        unexplained=implied and _unexplained(implied, flagged),
        paths=paths,
        prepared=command.prepared,
        drop_ins_enabled=not last_flag(flagged, "config-dir") or DROP_IN_SWITCH in variables(machine, command),
    )
    kubelet = _with_files(machine, kubelet, command, flagged)
    if machine.live and kubelet.eviction_depends_on_version:
        kubelet = _with_files(machine, with_version(machine, kubelet), command, flagged)
    in_force = [started_with] if started_with else kubelet.sources
    kubelet = replace(
        kubelet,
        root_dir=(last_flag(in_force, "root-dir") or kubelet.root_dir).rstrip("/"),
        kubeconfig=last_flag(in_force, "kubeconfig"),
        node_name=(last_flag(in_force, "hostname-override") or "").lower() or None,
    )
    found = read_preconditions(machine, kubelet, command.hooks, checkpoint_paths(kubelet))
    kubelet = with_checkpoints(machine, replace(kubelet, preconditions=found))
    if kubelet.cpu_checkpoint and not kubelet.cpu_checkpoint.checksum_matches and machine.live:
        kubelet = with_version(machine, kubelet)  # Only the version tells damage from another algorithm.
    kubelet = replace(kubelet, initialised=_is_initialised(machine, kubelet))
    if process:
        kubelet = _with_running(machine, kubelet, process.pid, started_with)
    if process and process.in_container:
        unread = [source.path for source in kubelet.sources if source.kind == CONFIG and not source.fields]
        kubelet = replace(kubelet, initialised=True, unread_file=next(iter(unread), None))
    if kubelet.traits.assigns_reserved and kubelet.restart_pending:  # The checkpoint is for what it runs with.
        kubelet = with_checkpoints(machine, kubelet)
    return replace(kubelet, runtime_endpoint=str(kubelet.settings.values.get("containerRuntimeEndpoint") or "") or None)


def _program(distribution: Distribution, command: Command, process: KubeletProcess | None) -> str | None:
    if process and process.in_container:
        return None
    started = process.words if process and process.name == "kubelet" else ()
    words = command.kubelet_words or started if STOCK_UNIT in distribution.units else started
    return words[0] if words and not distribution.makes_drop_in_folder else distribution.program


def _unexplained(base: Source, flagged: Sequence[Source]) -> Source:
    named = {name for source in flagged for name, _ in source.flags}
    return replace(base, flags=tuple(flag for flag in base.flags if flag[0] not in named))


def _with_files(machine: Machine, kubelet: Kubelet, command: Command, flagged: list[Source]) -> Kubelet:
    distribution = BY_NAME[kubelet.distribution]
    flagged = [kubelet.unexplained, *flagged] if kubelet.unexplained else flagged
    on_disk = sources.documents(machine, distribution, flagged, kubelet.paths)
    found = [*distribution.regenerated(machine, command, on_disk), *flagged]
    return replace(
        kubelet,
        sources=tuple(found),
        configured=merge(found, kubelet.version),
        unknown_keys=unknown_keys(found),
        faults=(*sources.file_faults(machine, distribution, found), *distribution.faults(machine, command)),
        ignored_lines=tuple(sources.ignored_lines(machine, distribution, command)),
        documents=tuple(on_disk),
    )


def _is_initialised(machine: Machine, kubelet: Kubelet) -> bool:
    """A kubelet cannot start without its file, even if it runs just now. A copied tree may merely lack it."""
    if kubelet.pid and not machine.live:
        return True
    needed = [source for source in kubelet.sources if source.kind == CONFIG]
    if BY_NAME[kubelet.distribution].writes_config_at_start:
        needed = [source for source in needed if not source.generated]
    return all(machine.exists(source.path) for source in needed)


def _with_running(machine: Machine, kubelet: Kubelet, pid: int, started_with: Source | None) -> Kubelet:
    flagged = [started_with] if started_with else [source for source in kubelet.sources if source.has_flags]
    files = list(kubelet.documents)
    if any(last_flag(flagged, flag) != last_flag(kubelet.sources, flag) for flag in ("config", "config-dir")):
        files = sources.documents(machine, BY_NAME[kubelet.distribution], flagged, kubelet.paths)
    files += flagged
    running = merge(files, kubelet.version)
    seconds, noted = age(machine, pid), kubelet_start.load(machine, pid).values
    started_at = None if seconds is None else time.time() - seconds
    edited = _may_have_changed(machine, files, started_at)
    newer: list[str] = []
    if noted is not None:
        now = kubelet_start.plain_values(running)
        running = _as_seen(running, pid, {name: noted.get(name) for name in FIELDS if noted.get(name) != now.get(name)})
    elif edited:
        running = _corrected(machine, kubelet, pid, running, started_with)
        newer = _written_since(machine, BY_NAME[kubelet.distribution], files, started_at)
    changed = differences(running, kubelet.configured)
    # The files explain a flag better than /proc does.
    origins = {name: found for name, found in kubelet.configured.origins.items() if name not in changed}
    running = replace(running, origins={**running.origins, **origins})
    pending = [
        f"{kubelet.configured.where(name)} is {_shown(name, kubelet.configured)}, but the kubelet runs with "
        f"{_shown(name, running)}"
        for name in changed
    ]
    pending += _other_flags(kubelet, started_with)
    unconfirmed = _unconfirmed(machine, kubelet, pid, started_with) if newer else ()
    if unconfirmed and not changed:
        pending += [
            f"{path} was written after the kubelet started, and nothing shows its {', '.join(unconfirmed)}"
            for path in newer
        ]
    proven = not edited and not pending and (seconds or 0) > _PROVEN_SECONDS
    kubelet = replace(kubelet, running=running, restart_pending=tuple(pending), proven=proven)
    return replace(kubelet, unconfirmed=unconfirmed, started_at=started_at)


def _may_have_changed(machine: Machine, files: Sequence[Source], started_at: float | None) -> bool:
    paths = [source.path for source in files if source.kind != FIXED and machine.exists(source.path)]
    return any(started_at is None or (machine.modified(path) or 0) > started_at for path in paths)


def _written_since(
    machine: Machine, distribution: Distribution, files: Sequence[Source], started_at: float | None
) -> list[str]:
    """A time in the future tells nothing: the clock has been set back, or has not been set since the boot."""
    if started_at is None:
        return []
    # A program that has the kubelet inside it writes the kubelet's files as it starts.
    read = [each.path for each in files if each.kind != FIXED and not (distribution.embedded and each.generated)]
    earliest, latest = started_at + _CLOCK_SLACK, time.time() + _CLOCK_SLACK
    return [path for path in dict.fromkeys(read) if (when := machine.modified(path)) and earliest < when < latest]


def _unconfirmed(machine: Machine, kubelet: Kubelet, pid: int, started_with: Source | None) -> tuple[str, ...]:
    """Unset fields too, since the edit may have removed them."""
    flagged = {BY_FLAG.get(flag) for flag, _ in (started_with.flags if started_with else ())}
    try:
        shown = effect.confirmed(machine, kubelet, pid)
    except Refusal:  # An unreadable value, which validation reports.
        shown = set()
    return tuple(name for name in MANAGED if name not in flagged and name not in shown)


def _corrected(
    machine: Machine, kubelet: Kubelet, pid: int, running: Settings, started_with: Source | None
) -> Settings:
    """What a file said at the start is gone, so go by its effects. The command line needs no such proof."""
    try:
        seen = effect.disagreements(machine, kubelet, running)
    except Refusal:  # An unreadable value, which validation reports.
        return running
    # In a copied tree, whose files may be older than the process, quota could be anyone's doing.
    if not running.cfs_quota and age(machine, pid) is not None and effect.has_set_quota(machine, pid):
        seen["cpuCFSQuota"] = True
    certain = {BY_FLAG.get(flag) for flag, _ in (started_with.flags if started_with else ())}
    if certain & {"systemReserved", "reservedSystemCPUs"} & seen.keys():
        certain |= {"systemReserved", "kubeReserved", "reservedSystemCPUs"}
    seen = {name: value for name, value in seen.items() if name not in certain}
    seen = {name: value for name, value in seen.items() if not same(name, value, running.values.get(name))}
    return _as_seen(running, pid, seen)


def _as_seen(running: Settings, pid: int, seen: Mapping[str, Any]) -> Settings:
    origins = {name: (Origin(f"/proc/{pid}", seen[name]),) for name in seen}
    return replace(running.with_values(seen), origins={**running.origins, **origins})


def _shown(name: str, settings: Settings) -> str:
    value = settings.values.get(name, FIELDS[name].default)
    return json.dumps(value, default=str) if value not in (None, "", {}) else "no value"


def _other_flags(kubelet: Kubelet, started_with: Source | None) -> list[str]:
    if not started_with:
        return []
    now, later = dict(started_with.flags), {name: text for source in kubelet.sources for name, text in source.flags}
    names = [name for name in {**now, **later} if name not in BY_FLAG and now.get(name) != later.get(name)]
    return [f"--{name} differs between the kubelet's files and its command line" for name in names]

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A capture: what the observers read on a host, less anything that may be secret."""

from __future__ import annotations

import json
import posixpath
import re
import stat
from collections.abc import Collection, Iterator

from .._concerns.registry import CONCERNS
from .._core.errors import MALFORMED, Refusal
from .._core.processes import Process
from .._formats import document
from .._host import capture_notes
from .._host.apiserver import NODE_SNAPSHOT, node_snapshot
from .._host.distributions.registry import DISTRIBUTIONS
from .._host.host import Host
from .._host.kubelet.state import ARGUMENTS, CONFIG, DROP_IN, ENVIRONMENT
from .._host.tuning import read_tuning
from .._system import cgroups, record
from .._system.archive import FOLDER, Member, pack
from .._system.identity import owner_line
from .._system.machine import Machine, decode, encode
from . import captured_reset, redaction
from .observe import observe

_READ_ONLY = stat.S_IFREG | 0o444
_FILE = _READ_ONLY | stat.S_IWUSR
# These hold only names and figures.
_PLAIN = re.compile(
    r"/sys/.*|/proc/(?:irq/.*|meminfo|uptime|[0-9]+/(?:cgroup|cpuset)|sys/kernel/(?:hostname|osrelease|random/boot_id))"
    r"|/etc/(?:hostname|tuned/active_profile)|.*/(?:cpu|memory)_manager_state"
    r"|/run/coresplit/irq-refusals|/var/lib/coresplit/kubelet-paths\.json"
)
_CREDENTIAL = re.compile(r".*(?:\.(?:pem|key|crt)|token)")
_ENVIRONMENT_FILE = re.compile(r"/etc/(?:default|sysconfig)/.*|.*[./-]env")
_NAMED_ENVIRONMENT_FILE = re.compile(r"^[ \t]*EnvironmentFile[ \t]*=[ \t]*-?(\S+)", re.MULTILINE)
_UNIT_FILE = re.compile(r".*/systemd/.*")
_DOCUMENT = re.compile(r".*(?:\.(?:yaml|yml|json|conf)|manifests/[^/]+)")
# A file that cannot be parsed cannot be redacted. Every parser refuses a NUL, so it stays unparsable in the capture.
_UNPARSABLE = "\0The host's file could not be parsed, so it was left out.\n"


class RecordingMachine(Machine):
    def __init__(self, root: str = "/") -> None:
        super().__init__(root)
        self.contents: dict[str, bytes] = {}
        self.listings: dict[str, list[str]] = {}
        self.modes: dict[str, int] = {}
        self.links: dict[str, str] = {}

    def read_bytes(self, path: str) -> bytes | None:
        data = super().read_bytes(path)
        if data is not None:
            self.contents[path] = data
        return data

    def entries(self, path: str) -> list[str]:
        self.listings[path] = super().entries(path)
        return self.listings[path]

    def folders(self, path: str) -> list[str]:
        names = super().folders(path)
        self.modes.update((f"{path}/{name}", FOLDER.mode) for name in names)
        return names

    def mode(self, path: str) -> int | None:
        mode = super().mode(path)
        if mode is not None:
            self.modes[path] = mode
        return mode

    def link(self, path: str) -> str | None:
        target = super().link(path)
        if target is not None:
            self.links[path] = target
        return target


def capture(root: str) -> bytes:
    """No rule is applied: a host that the rule refuses is just the one that needs capturing."""
    recording = RecordingMachine(root)
    host = observe(recording, version=True)
    read_tuning(recording, host)
    return archive(recording, host)


def archive(recording: RecordingMachine, host: Host) -> bytes:
    recording.read(f"{cgroups.MOUNT}/cgroup.controllers")  # The observers only saw it listed.
    named = [item for concern in CONCERNS for item in concern.capture(recording, host).items()]
    named += captured_reset.files(Machine(recording.root or "/"), host).items()
    members = _outline(recording)
    for path, text in (*_files(recording, host), *_generated(host), *named):
        members[path] = Member(members.get(path, Member(_FILE)).mode, encode(text))
    # Other links were followed when the host was read, so what they lead to is stored in their place.
    for path, target in recording.links.items():
        if target == "/dev/null" or path not in members:
            members[path] = Member(stat.S_IFLNK | 0o777, encode(target))
    kept = {posixpath.normpath("/" + path.lstrip("/")): member for path, member in members.items()}
    return pack({path: member for path, member in kept.items() if _belongs(path, member)})


def _belongs(path: str, member: Member) -> bool:
    return path != "/" and (member == FOLDER or not _CREDENTIAL.fullmatch(path))


def _outline(recording: RecordingMachine) -> dict[str, Member]:
    """All that was seen to exist, as folders and empty files: a log's name identifies a pod."""
    modes = dict(recording.modes)
    for folder, names in recording.listings.items():
        for path in (f"{folder}/{name}" for name in names if not re.fullmatch("/proc(?:/[0-9]+/task)?", folder)):
            mode = recording.mode(path) or _FILE  # A link to a log may lead nowhere.
            if stat.S_ISDIR(mode) or not _PLAIN.fullmatch(path):  # An empty kernel file would be a false value.
                modes[path] = mode
    return {path: FOLDER if stat.S_ISDIR(mode) else Member(_READ_ONLY | mode & 0o311) for path, mode in modes.items()}


def _files(recording: RecordingMachine, host: Host) -> Iterator[tuple[str, str]]:
    texts = {path: decode(data) for path, data in recording.contents.items()}
    wanted = redaction.variables_in_flags(text for path, text in texts.items() if not _PLAIN.fullmatch(path))
    kinds = {source.path: source.kind for source in host.kubelet.sources} if host.kubelet else {}
    units = "\n".join(text for path, text in texts.items() if _UNIT_FILE.fullmatch(path))
    kinds.update(dict.fromkeys(_NAMED_ENVIRONMENT_FILE.findall(units), ENVIRONMENT))
    kubelet_command = f"/proc/{host.kubelet.pid}/cmdline" if host.kubelet else ""
    for path, text in texts.items():
        if _PLAIN.fullmatch(path):
            yield path, text
        elif path == kubelet_command:
            yield path, redaction.command_line(text)
        elif path == "/proc/cmdline":
            yield path, redaction.boot_arguments(text, _declared_words(host))
        elif not path.startswith("/proc/"):
            try:
                yield path, _redacted(path, text, kinds.get(path), wanted)
            except Refusal:
                yield path, _UNPARSABLE


def _declared_words(host: Host) -> list[str]:
    values = host.applied.options.values() if host.applied else ()
    return [word for value in values if isinstance(value, list) for word in value]


def _redacted(path: str, text: str, kind: str | None, wanted: Collection[str]) -> str:
    if path == record.PATH:
        return _without_originals(text)
    for distribution in DISTRIBUTIONS:
        if (kept := distribution.captured(path, text, kind, redaction.REDACTOR)) is not None:
            return kept
    if path.endswith("/tuned.conf"):
        return redaction.tuned_profile(text)
    if kind == ENVIRONMENT or (kind is None and _ENVIRONMENT_FILE.fullmatch(path)):
        return redaction.environment_file(text, path, wanted)
    if _UNIT_FILE.fullmatch(path):
        return redaction.unit_file(text, path, wanted)
    if kind == ARGUMENTS or "/args/" in path:
        return redaction.flag_file(text)
    return _document(path, text, kind) if text.strip() and (kind or _DOCUMENT.fullmatch(path)) else ""


def _document(path: str, text: str, kind: str | None) -> str:
    """Any other document, a kubeconfig above all, is kept as an empty file."""
    data = document.parse(text, path)
    if data.get("kind") == "Pod":
        return redaction.pod_manifest(data)
    if kind in (CONFIG, DROP_IN) or data.get("kind") == "KubeletConfiguration":
        return redaction.kubelet_configuration(data)
    return ""


def _without_originals(text: str) -> str:
    """The undo record holds whole files as they were."""
    try:
        data = json.loads(text)
        kept = {key: data[key] for key in ("version", "applied", "previous", "kept") if key in data}
        return json.dumps({**kept, "originals": []})
    except MALFORMED:
        return _UNPARSABLE


def _generated(host: Host) -> Iterator[tuple[str, str]]:
    yield capture_notes.PATH, capture_notes.write(host)
    if host.node:
        yield NODE_SNAPSHOT, node_snapshot(host.node)
    for process in host.processes or ():
        yield from _process_files(process)


def _process_files(process: Process) -> Iterator[tuple[str, str]]:
    """Made from what was observed, since a live host gives masks by system call, and `stat` holds addresses."""
    folder, alone = f"/proc/{process.pid}", list(process.masks.values()) == [(process.pid,)]
    # By their numbers in proc(5). A thread count of zero has the reader list the threads.
    figures = {4: process.parent, 9: process.flags, 20: int(alone), 22: process.started, 41: 6 * process.deadline}
    fields = " ".join(str(figures.get(number, 0)) for number in range(4, 42))
    yield f"{folder}/stat", f"{process.pid} ({process.name}) S {fields}\n"
    if alone or owner_line(process):
        yield f"{folder}/status", (f"Cpus_allowed_list:\t{process.cpus}\n" if alone else "\n") + owner_line(process)
    for cpus, tids in () if alone else process.masks.items():
        for tid in tids:
            yield f"{folder}/task/{tid}/status", f"Cpus_allowed_list:\t{cpus}\n"
    for thread in process.pinned:
        if thread.tid != process.pid:
            yield f"{folder}/task/{thread.tid}/comm", f"{thread.name}\n"

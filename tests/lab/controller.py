"""Run Ansible against guests, and nothing else, as an operator would."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import yaml

from lab.errors import LabError
from lab.guest import Guest
from lab.ssh import config_path

CHECKOUT = Path(__file__).resolve().parents[2]
_CHECKOUT_COLLECTIONS = CHECKOUT / ".ansible" / "collections"
_PREFIX = "coresplit.aio."
_ALLOW = "coresplit_allow"
_OVERLOAD = "platform_overload"
_DEFAULT_CONSENTS = ("kubelet_restart",)

Variables = Mapping[str, object]


@dataclass(frozen=True)
class Recap:
    ok: int
    changed: int
    failures: int
    unreachable: int
    skipped: int
    rescued: int
    ignored: int


@dataclass(frozen=True)
class Task:
    """`action` is the module's name, without the collection's prefix if it is one of ours."""

    host: str
    action: str
    failed: bool
    result: dict[str, Any]

    @property
    def ran_on_host(self) -> bool:
        """A module echoes its invocation."""
        return "invocation" in self.result


@dataclass(frozen=True)
class Run:
    rc: int
    output: str
    recaps: dict[str, Recap]
    tasks: list[Task] = field(repr=False)

    @property
    def recap(self) -> Recap:
        """The recap of a run on one host."""
        (recap,) = self.recaps.values()
        return recap

    def results(self, module: str, host: str = "controller-0") -> list[dict[str, Any]]:
        return [task.result for task in self.tasks if (task.host, task.action) == (host, module)]

    def succeeded(self) -> Run:
        if self.rc:
            raise LabError(f"Ansible exited with {self.rc}:\n{self.output}")
        return self


class Job:
    """Ansible running in the background."""

    def __init__(self, command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        self._output, self._events = folder / "output", folder / "events"
        self._events.touch()
        with self._output.open("w") as output:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *command],
                cwd=folder,
                env={**environment, "LAB_EVENTS": str(self._events)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait(self, timeout: float = 900) -> Run:
        try:
            rc = self._process.wait(timeout)
        finally:
            self.kill()
        events = [json.loads(line) for line in self._events.read_text().splitlines()]
        recaps = {host: Recap(**counts) for event in events for host, counts in event.get("recap", {}).items()}
        tasks = [
            Task(event["host"], event["action"].removeprefix(_PREFIX), event["failed"], event["result"])
            for event in events
            if "action" in event
        ]
        return Run(rc, self.output(), recaps, tasks)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A module that is running on a guest goes on to its end, and no other starts."""
        controller = psutil.Process(self._process.pid)
        processes = [controller, *controller.children(recursive=True)]
        _signal(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def kill(self) -> None:
        """End the controller and its workers with no warning."""
        if not self.is_running():
            return
        # Workers put themselves in sessions of their own, so a process group would miss them.
        controller = psutil.Process(self._process.pid)
        _signal([*controller.children(recursive=True), controller], signal.SIGKILL)
        self._process.wait()


def _signal(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _knows_overload(collections: Path) -> bool:
    """An earlier release refuses a consent that it does not know."""
    spec = collections / "ansible_collections/coresplit/aio/roles/converge/meta/argument_specs.yml"
    return _OVERLOAD in spec.read_text()


def _with_overload(variables: Variables) -> Variables:
    given = variables.get(_ALLOW)
    return {**variables, _ALLOW: [*given, _OVERLOAD]} if isinstance(given, (list, tuple)) else variables


class Controller:
    """Its inventory has the guests in the group `coresplit`.

    Under emulation the kubelet and containerd alone can fill two CPUs. So a playbook gets the consent
    `platform_overload` beside the ones that its variables give, unless the controller is `guarded`.
    """

    def __init__(self, *guests: Guest, collections: Path = _CHECKOUT_COLLECTIONS, guarded: bool = False) -> None:
        self._guests = guests
        self._collections = collections
        self._guarded = guarded

    def guarded(self) -> Controller:
        """The same guests, with exactly the consents that a test gives."""
        return Controller(*self._guests, collections=self._collections, guarded=True)

    def using(self, collections: Path) -> Controller:
        """The same guests, with the collection installed somewhere else."""
        return Controller(*self._guests, collections=collections, guarded=self._guarded)

    def start(
        self,
        playbook: str | Path,
        variables: Variables | None = None,
        *,
        check: bool = False,
        limit: str | None = None,
        host_variables: Mapping[str, Variables] | None = None,
        arguments: Sequence[str] = (),
    ) -> Job:
        """Start one of the collection's playbooks by name, or any other by path. `check` means --check --diff."""
        target = str(playbook.resolve()) if isinstance(playbook, Path) else _PREFIX + playbook
        options = [*(["--check", "--diff"] if check else []), *(["--limit", limit] if limit else []), *arguments]
        variables, host_variables = variables or {}, host_variables or {}
        if not self._guarded and _knows_overload(self._collections):
            variables = _with_overload({_ALLOW: _DEFAULT_CONSENTS, **variables})
            host_variables = {name: _with_overload(own) for name, own in host_variables.items()}
        return self._start("ansible-playbook", [target, *options], variables, host_variables)

    def run(self, playbook: str | Path, variables: Variables | None = None, **options: Any) -> Run:
        """Like `start`, and wait. A failed playbook is a result, not an exception."""
        return self.start(playbook, variables, **options).wait()

    def module(
        self, name: str, options: Variables | None = None, *, check: bool = False, host: str = "controller-0"
    ) -> dict[str, Any]:
        """Run one module in diff mode and return its result, failed or not. A name with no dot is one of ours."""
        module = name if "." in name else _PREFIX + name
        arguments = [host, "--module-name", module, "--diff", *(["--args", json.dumps(options)] if options else [])]
        run = self._start("ansible", [*arguments, *(["--check"] if check else [])], {}, {}).wait()
        if not run.tasks:
            raise LabError(f"{module} gave no result:\n{run.output}")
        return {**run.tasks[0].result, "failed": run.tasks[0].failed}

    def _start(
        self, program: str, arguments: list[str], variables: Variables, host_variables: Mapping[str, Variables]
    ) -> Job:
        lab_folder = self._guests[0].folder
        folder = Path(tempfile.mkdtemp(prefix="ansible-", dir=lab_folder))
        hosts = {guest.name: dict(host_variables.get(guest.name, {})) for guest in self._guests}
        inventory = {"coresplit": {"hosts": hosts, "vars": dict(variables)}}
        (folder / "inventory.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))
        (folder / "ansible.cfg").write_text(
            f"""[defaults]
inventory = inventory.yml
collections_path = {self._collections}
collections_scan_sys_path = false
callback_plugins = {Path(__file__).with_name("callback_plugins")}
bin_ansible_callbacks = true
inject_invocation = true
interpreter_python = /usr/bin/python3
nocolor = true
remote_user = root
timeout = 60
[connection]
pipelining = true
[ssh_connection]
ssh_args = -F {config_path(lab_folder)}
"""
        )
        # Molecule's and pytest's own settings must not leak into the run under test.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
        environment |= {"ANSIBLE_CONFIG": str(folder / "ansible.cfg"), "LC_ALL": "C.UTF-8"}
        return Job([str(Path(sys.executable).with_name(program)), *arguments], folder, environment)

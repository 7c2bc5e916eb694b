"""The real playbooks and roles, run against stand-in hosts in a copy of the collection that has no real module."""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support.planned_hosts import STAGES
from support.playbooks import CHECKOUT, ansible_playbook

STAND_INS = Path(__file__).parent / "stand_ins"


def copy_collection(folder):
    copy = folder / "ansible_collections/coresplit/aio"
    for part in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(CHECKOUT / part, copy / part, ignore=shutil.ignore_patterns("modules"))
    shutil.copy(CHECKOUT / "galaxy.yml", copy)
    for kind in ("modules", "connection"):
        (copy / "plugins" / kind).mkdir()
    shutil.copy(STAND_INS / "connection.py", copy / "plugins/connection/stand_in.py")
    for module in {"cpu_split_info", "cpu_usage_info", "_claim", "reboot", *(module for _, module in STAGES.values())}:
        shutil.copy(STAND_INS / "module.py", copy / f"plugins/modules/{module.rpartition('.')[2]}.py")
    # The real action sends plain commands, which the stand-in connection would run on this machine.
    shutil.copy(copy / "plugins/action/kubelet_reserved.py", copy / "plugins/action/reboot.py")
    for tasks in copy.glob("roles/*/tasks/*.yml"):
        tasks.write_text(re.sub(r"(?m)^(\s+)ansible\.\w+\.reboot:", r"\1coresplit.aio.reboot:", tasks.read_text()))
    return folder


@dataclass(frozen=True)
class Run:
    code: int
    output: str
    calls: list

    def of(self, host):
        return [call for call in self.calls if call["host"] == host]

    def writes(self, host):
        return [call for call in self.of(host) if call["writes"]]

    def claims(self, host):
        """What the turn of this host did to the claim on each host of its pair."""
        calls = (call for call in self.calls if call["module"] == "_claim" and call["args"]["host"] == host)
        return [f"{call['args']['state']} {call['host']}" for call in calls]

    def said(self, text):
        """Ansible wraps warnings and escapes quotes."""
        return text in " ".join(self.output.replace('\\"', '"').split())

    @property
    def summary(self):
        lines = self.output.rpartition("Summary:\n")[2].split("\n\n")[0].splitlines()
        outcomes = dict(line.strip().split(": ") for line in lines if line.startswith("  "))
        return {state: names.split(", ") for state, names in outcomes.items()}


class Fleet:
    def __init__(self, collections, folder, output="full"):
        self.collections, self.folder, self.output, self.hosts = collections, folder, output, {}

    def add(
        self, name, survey, *, undo=(), previous=None, fails=None, stubborn=False, answers=(), rival=None, **variables
    ):
        """With no survey, the host is unreachable. `variables` are named without their prefix.

        `answers` are the results of its first calls that write, which leave its steps pending. `rival` is another
        run's claim on it.
        """
        file = self.folder / f"{name}.json"
        if survey:
            host = {"survey": survey, "undo": undo, "previous": previous, "fails": fails, "stubborn": stubborn}
            file.write_text(json.dumps({**host, "answers": answers, "rival": rival}))
        self.hosts[name] = {"ansible_host": str(file), **{f"coresplit_{key}": item for key, item in variables.items()}}
        return self

    def write(self, name, content):
        (self.folder / name).write_text(json.dumps(content))
        return name

    def inventory(self):
        shared = {
            "ansible_connection": "coresplit.aio.stand_in",
            "ansible_user": "root",  # The same as the become user, so that nothing calls sudo.
            "ansible_python_interpreter": sys.executable,
            "ansible_remote_tmp": str(self.folder / "remote"),
            "ansible_package_use": "coresplit.aio.package",
            "coresplit_output": self.output,
        }
        return self.write("inventory.json", {"coresplit": {"hosts": self.hosts, "vars": shared}})

    def run(self, playbook, *arguments, **environment):
        inventory, log = self.inventory(), self.folder / "calls.jsonl"
        log.write_text("")
        done = ansible_playbook(
            self.folder,
            "-i",
            inventory,
            playbook,
            *arguments,
            collections=self.collections,
            ANSIBLE_FORKS="8",
            **environment,
        )
        print(done.stdout)
        return Run(done.returncode, done.stdout, [json.loads(line) for line in log.read_text().splitlines()])

"""The command line: `python -m lab`."""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys

import psutil

from lab.demo import capture_for_preview, demonstrate
from lab.errors import LabError
from lab.flavours import SETUPS
from lab.progress import say
from lab.session import Lab, prepare, session
from lab.ssh import Ssh, config_path


def _build(arguments: argparse.Namespace) -> None:
    setups = arguments.setups or list(SETUPS)
    prepare(setups)
    with session() as lab:
        for setup in setups:
            lab.build(setup)


def _up(arguments: argparse.Namespace) -> None:
    prepare([arguments.setup])
    lab = Lab.join() or Lab.start(_ancestor(arguments.owner) if arguments.owner else None)
    try:
        # Only an owner is sure to leave the guests untouched until its tests take them.
        (lab.stage if arguments.owner else lab.use)(arguments.setup)
    except BaseException:
        lab.stop()
        raise
    say(f"Up. Logs, ssh_config and kubeconfig are in {lab.folder}")


def _reset(arguments: argparse.Namespace) -> None:
    _joined().use(arguments.setup)


def _down(_: argparse.Namespace) -> None:
    if lab := Lab.join():
        lab.stop()
        say("Down.")
    else:
        say("No lab of ours is up.")


def _ssh(arguments: argparse.Namespace) -> None:
    sys.exit(subprocess.call([*Ssh(_joined().folder, arguments.node).command(), *arguments.command]))


def _inventory(arguments: argparse.Namespace) -> None:
    variables = {
        "ansible_ssh_common_args": f"-F {config_path(_joined().folder)}",
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_user": "root",
        "ansible_pipelining": True,
        "ansible_timeout": 60,
    }
    hosts: dict[str, object] = {node.name: {} for node in SETUPS[arguments.setup].nodes}
    print(json.dumps({"coresplit": {"hosts": hosts, "vars": variables}}, indent=2))


def _demo(_: argparse.Namespace) -> None:
    prepare(["modern"])
    with session() as lab:
        demonstrate(*lab.use("modern"))


def _capture(_: argparse.Namespace) -> None:
    prepare(["modern"])
    with session() as lab:
        capture_for_preview(*lab.use("modern"))


def _joined() -> Lab:
    if lab := Lab.join():
        return lab
    raise LabError("No lab of ours is up. Start one with `python -m lab up`.")


def _ancestor(program: str) -> int:
    for parent in psutil.Process().parents():
        if program in map(os.path.basename, parent.cmdline()[:3]):
            return parent.pid
    raise LabError(f"--owner {program}: this command was not started by such a program.")


def _setup(name: str) -> str:
    if name not in SETUPS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SETUPS)}")
    return name


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m lab", description="Real Kubernetes hosts in QEMU guests.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(action=action)
        return subparser

    build = command("build", _build, "Build and cache set-ups; all of them by default.")
    build.add_argument("setups", nargs="*", type=_setup, metavar="SETUP")
    up = command("up", _up, "Start a set-up and leave it running.")
    up.add_argument("setup", nargs="?", choices=SETUPS, default="modern")
    up.add_argument("--owner", metavar="PROGRAM", help="end with the calling program of this name")
    reset = command("reset", _reset, "Put the running lab in a set-up's saved state.")
    reset.add_argument("setup", nargs="?", choices=SETUPS, default="modern")
    command("down", _down, "Stop our lab.")
    ssh = command("ssh", _ssh, "Open a shell, or run a command, in a guest.")
    ssh.add_argument("--node", default="controller-0")
    ssh.add_argument("command", nargs=argparse.REMAINDER)
    inventory = command("inventory", _inventory, "Print an Ansible inventory of the running guests.")
    inventory.add_argument("setup", nargs="?", choices=SETUPS, default="modern")
    command("demo", _demo, "Mend the three faults, turn pod pools on, and measure before and after.")
    command("capture", _capture, "Renew the capture that `make preview` shows.")
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments.action(arguments)
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()

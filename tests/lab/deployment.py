"""A set-up's running machines and control plane, and the saved states they start from."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab import ssh
from lab.cache import cached
from lab.commands import run
from lab.control_plane import ControlPlane
from lab.credentials import API_ADDRESS_IN_GUEST
from lab.disks import image
from lab.errors import LabError
from lab.flavours import Setup
from lab.guest import Guest
from lab.machine import Machine, accelerator
from lab.provision import provision
from lab.servers import free_ports
from lab.waiting import wait_until

_RECIPE_FILES = ("control_plane.py", "machine.py", "pods.py", "provision.py")


@dataclass(frozen=True)
class Deployment:
    control_plane: ControlPlane
    machines: list[Machine]


def saved_state(setup: Setup, folder: Path) -> Path:
    """Return the folder with the set-up's memory, disks and etcd; the first call boots it in `folder`."""
    base = saved_state(setup.extends, folder) if setup.extends else None

    def build(saved: Path) -> None:
        with deployed(setup, folder, base) as deployment:
            for machine in deployment.machines:
                guest = Guest(folder, machine.node.name)
                if not machine.restored:
                    provision(guest, machine.node.flavour)
                guest.ssh.disconnect()
            # etcd goes last, so that no kubelet remembers more than it does.
            for machine in deployment.machines:
                machine.save(saved)
            deployment.control_plane.save(saved)

    recipe = (
        [image(node.flavour) for node in setup.nodes],
        [Path(__file__).with_name(name).read_bytes() for name in _RECIPE_FILES],
        (setup, base, accelerator(), run("qemu-system-x86_64", "--version")),
    )
    return cached(f"state-{setup.name}", recipe, f"Preparing the {setup.name} set-up", build)


@contextmanager
def deployed(setup: Setup, folder: Path, saved: Path | None) -> Iterator[Deployment]:
    folder.mkdir()
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        ports = free_ports(3 + len(setup.nodes))
        ssh_ports = {node.name: ports.pop() for node in setup.nodes}
        ssh.write_config(folder, ssh_ports)
        control_plane = ControlPlane(folder, ports, saved)
        cleanup.callback(control_plane.stop)
        # A kubelet that finds no API server backs off for longer than this takes.
        control_plane.wait_until_ready()
        machines = []
        for node in setup.nodes:
            machines.append(Machine(node, folder, ssh_ports[node.name], control_plane.port, saved))
            cleanup.callback(machines[-1].stop)
        try:
            for machine in machines:
                machine.wait_until_running()
                if machine.restored:
                    _wake(Guest(folder, machine.node.name))
            yield Deployment(control_plane, machines)
        except LabError as error:
            consoles = "".join(log.read_text(errors="replace")[-2000:] for log in folder.glob("*-console.log"))
            raise LabError(f"{error}\nThe console ended with:\n{consoles}") from error


def _wake(guest: Guest) -> None:
    """Set the clock, and close connections to the API server that the guest knew before it was saved."""
    wait_until(guest.ssh.answers, f"SSH on {guest.name}", interval=0.1)
    guest.run(f"date --set @{time.time():.3f} && ss --kill --tcp --numeric dst {API_ADDRESS_IN_GUEST}")

"""One QEMU virtual machine: start, restore, save."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from lab.commands import run
from lab.credentials import API_ADDRESS_IN_GUEST
from lab.disks import image
from lab.errors import LabError
from lab.flavours import KERNEL_ARGUMENTS, Node
from lab.monitor import ask
from lab.servers import Server
from lab.waiting import wait_until

_NIC_ON_NODE_1 = (
    *(
        "-device",
        "pxb-pcie,id=bridge,bus_nr=128,numa_node=1",
        "-device",
        "pcie-root-port,id=slot1,bus=bridge,chassis=1",
    ),
    *("-netdev", "user,id=data,restrict=on,ipv6=off", "-device", "virtio-net-pci,bus=slot1,netdev=data,romfile="),
)


def accelerator() -> tuple[str, ...]:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    if flags & {"vmx", "svm"} and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return ("-accel", "kvm", "-cpu", "host,topoext=on" if "svm" in flags else "host")
    return ("-accel", "tcg,thread=multi,tb-size=1024", "-cpu", "Nehalem,+pdpe1gb")


class Machine:
    """Restores from `saved` if that holds this node, and boots otherwise."""

    def __init__(self, node: Node, folder: Path, ssh_port: int, api_port: int, saved: Path | None) -> None:
        self.node = node
        self._disk = folder / f"{node.name}.qcow2"
        self._monitor = folder / f"{node.name}.qmp"
        files = image(node.flavour)
        self.restored = saved is not None and (saved / self._disk.name).exists()
        incoming = []
        if saved and self.restored:
            run("cp", saved / self._disk.name, self._disk)
            incoming = ["-incoming", f"exec:cat {shlex.quote(str(saved / f'{node.name}.memory'))}"]
        else:
            run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", files / "disk.raw", self._disk)
        # QEMU itself carries the API traffic, so neither a reboot nor a cut SSH session breaks the way there.
        network = (
            f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{ssh_port}-:22,"
            f"guestfwd=tcp:{API_ADDRESS_IN_GUEST}:6443-cmd:nc.openbsd -N 127.0.0.1 {api_port}"
        )
        kernel_arguments = [KERNEL_ARGUMENTS, f"systemd.hostname={node.name}", *node.flavour.kernel_arguments]
        direct_boot = ("-initrd", files / "initramfs", "-append", " ".join(kernel_arguments))
        self._qemu = Server(
            folder / f"{node.name}-qemu.log",
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-machine", "q35,sata=off,smbus=off"),
            *accelerator(),
            *("-smp", "8,sockets=2,cores=2,threads=2", "-m", "4G"),
            *("-object", "memory-backend-ram,id=ram0,size=2G", "-numa", "node,nodeid=0,cpus=0-3,memdev=ram0"),
            *("-object", "memory-backend-ram,id=ram1,size=2G", "-numa", "node,nodeid=1,cpus=4-7,memdev=ram1"),
            *("-kernel", files / "kernel"),
            *("-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile=", "-device", "virtio-rng-pci"),
            *("-drive", f"file={self._disk},if=none,id=disk,cache=unsafe", "-device", "virtio-blk-pci,drive=disk"),
            *(_NIC_ON_NODE_1 if node.flavour.has_grub else direct_boot),
            *("-serial", f"file:{folder / f'{node.name}-console.log'}"),
            *("-qmp", f"unix:{self._monitor},server=on,wait=off"),
            *incoming,
        )

    def wait_until_running(self) -> None:
        def running() -> bool:
            self._qemu.check_alive()
            try:
                return bool(ask(self._monitor, "query-status")["running"])
            except OSError:
                return False

        wait_until(running, f"{self.node.name}'s virtual machine", interval=0.1)

    def save(self, saved: Path) -> None:
        """Write memory and disk to a folder, which ends the machine."""
        ask(self._monitor, "migrate-set-parameters", {"max-bandwidth": 2**40})
        ask(self._monitor, "migrate", {"uri": f"exec:cat > {shlex.quote(str(saved / f'{self.node.name}.memory'))}"})
        wait_until(lambda: ask(self._monitor, "query-migrate")["status"] in ("completed", "failed"), "the saved memory")
        if (outcome := ask(self._monitor, "query-migrate"))["status"] == "failed":
            raise LabError(f"QEMU could not save {self.node.name}: {outcome}")
        self.stop()
        run("cp", self._disk, saved)

    def stop(self) -> None:
        self._qemu.stop()

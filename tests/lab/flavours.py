"""The kinds of guest, and the set-ups made of them."""

from __future__ import annotations

from dataclasses import dataclass, replace

KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 fsck.mode=skip noresume "
    # Hardening is dear under emulation, and a new address for the same code means translating it again.
    "mitigations=off norandmaps init_on_alloc=0 audit=0 apparmor=0 cryptomgr.notests "
    # Emulated CPUs stall whenever the host is busy; that is no reason to distrust a clock or to raise an alarm.
    "tsc=reliable no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1"
)


@dataclass(frozen=True)
class Flavour:
    """A kind of guest."""

    name: str
    suite: str
    kubernetes: str
    packages: tuple[str, ...]
    overlays: tuple[str, ...]  # Folders of `files`, laid over `files/common`.
    kernel_arguments: tuple[str, ...] = ()
    has_grub: bool = False  # Otherwise QEMU starts the kernel itself.


@dataclass(frozen=True)
class Node:
    name: str
    flavour: Flavour


@dataclass(frozen=True)
class Setup:
    """Guests that share an API server, and are saved and restored together."""

    name: str
    nodes: tuple[Node, ...]
    extends: Setup | None = None


MODERN = Flavour("modern", "trixie", "1.34.3", ("irqbalance", "tuned", "sos"), ("modern", "stand-in-vswitch"))
LEGACY = Flavour(
    "legacy",
    "bookworm",
    "1.24.3",
    ("irqbalance", "docker.io", "uwsgi-core"),
    ("legacy", "stand-in-vswitch"),
    ("systemd.unified_cgroup_hierarchy=0",),
)
GRUB = Flavour(
    "grub",
    "trixie",
    "1.34.3",
    ("irqbalance", "grub2-common", "grub-pc-bin", "openvswitch-switch"),
    ("modern", "grub"),
    ("systemd.hostname=controller-1",),
    has_grub=True,
)
DEBIAN_11 = Flavour(
    "debian-11", "bullseye", "1.24.3", ("irqbalance", "qemu-system-x86", "usrmerge"), ("modern", "debian-11")
)
SELINUX = Flavour(
    "selinux",
    "trixie",
    "1.34.3",
    ("irqbalance", "policycoreutils", "selinux-policy-default", "selinux-utils"),
    ("modern",),
    ("security=selinux",),
)
# It keeps the name, and so shares the modern guest's disk.
TICKLESS = replace(MODERN, kernel_arguments=("nohz_full=6-7", "rcu_nocbs=6-7"))

_SIMPLEX = Setup("modern", (Node("controller-0", MODERN),))
SETUPS = {
    "modern": _SIMPLEX,
    "legacy": Setup("legacy", (Node("controller-0", LEGACY),)),
    "debian-11": Setup("debian-11", (Node("controller-0", DEBIAN_11),)),
    "selinux": Setup("selinux", (Node("controller-0", SELINUX),)),
    "tickless": Setup("tickless", (Node("controller-0", TICKLESS),)),
    "pair": Setup("pair", (*_SIMPLEX.nodes, Node("controller-1", MODERN)), extends=_SIMPLEX),
    "grub": Setup("grub", (*_SIMPLEX.nodes, Node("controller-1", GRUB)), extends=_SIMPLEX),
}

"""The kinds of guest, and the set-ups made of them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Flavour:
    """A kind of guest. Its files are in `files/common` and `files/<name>`."""

    name: str
    suite: str
    kubernetes: str
    packages: tuple[str, ...]
    kernel_arguments: tuple[str, ...] = ()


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


MODERN = Flavour("modern", "trixie", "1.34.3", ("irqbalance", "tuned", "sos"))
LEGACY = Flavour(
    "legacy", "bookworm", "1.24.3", ("irqbalance", "docker.io", "uwsgi-core"), ("systemd.unified_cgroup_hierarchy=0",)
)

_SIMPLEX = Setup("modern", (Node("controller-0", MODERN),))
SETUPS = {
    "modern": _SIMPLEX,
    "legacy": Setup("legacy", (Node("controller-0", LEGACY),)),
    "pair": Setup("pair", (*_SIMPLEX.nodes, Node("controller-1", MODERN)), extends=_SIMPLEX),
}

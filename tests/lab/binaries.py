"""Kubernetes and etcd programs, from conda-forge."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from pathlib import Path

import rattler

from lab.cache import cached
from lab.flavours import MODERN, Flavour


def node_programs(flavour: Flavour) -> Path:
    return _programs(f"kubelet-{flavour.kubernetes}", [f"kubernetes-node =={flavour.kubernetes}"], "kubelet", "kubeadm")


def kubelet(version: str) -> Path:
    return _programs(f"kubelet-alone-{version}", [f"kubernetes-node ={version}"], "kubelet") / "kubelet"


def control_plane_programs() -> Path:
    """One API server serves both kubelets: every API that the older one uses is still there."""
    specs = [f"kubernetes-server =={MODERN.kubernetes}", f"kubernetes-client =={MODERN.kubernetes}", "etcd"]
    return _programs("control-plane", specs, "etcd", "kube-apiserver", "kubectl")


def manager_programs() -> Path:
    """The rest of a control plane, for a guest that runs its own."""
    specs = [f"kubernetes-server =={MODERN.kubernetes}"]
    return _programs("managers", specs, "kube-controller-manager", "kube-scheduler")


def _programs(name: str, specs: list[str], *programs: str) -> Path:
    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            asyncio.run(_install(specs, Path(scratch)))
            for program in programs:
                shutil.copy(Path(scratch, "prefix", "bin", program), folder)

    return cached(name, (specs, programs), f"Fetching {', '.join(programs)} for {name}", build)


async def _install(specs: list[str], scratch: Path) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    # The programs are written in Go and need none of their packages' dependencies.
    names = {spec.split()[0] for spec in specs}
    wanted = [record for record in records if record.name.normalized in names]
    await rattler.install(wanted, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False)

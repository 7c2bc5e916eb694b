"""Each flavour's disk, kernel and initramfs."""

from __future__ import annotations

from pathlib import Path

from lab.binaries import node_programs
from lab.cache import cached
from lab.commands import run
from lab.credentials import credentials
from lab.debian import root_archive
from lab.flavours import KERNEL_ARGUMENTS, Flavour

_HERE = Path(__file__).parent


def image(flavour: Flavour) -> Path:
    """Return a folder with `disk.raw`, `kernel` and `initramfs`."""
    script = _HERE / "make-disk.sh"
    overlays = [_HERE / "files" / name for name in ("common", *flavour.overlays)]
    inputs = [root_archive(flavour), node_programs(flavour), credentials() / "ssh.pub"]
    in_grub = " ".join([KERNEL_ARGUMENTS, *flavour.kernel_arguments]) if flavour.has_grub else ""
    files = sorted(path for overlay in overlays for path in overlay.rglob("*") if path.is_file())
    contents = [(str(path.relative_to(_HERE)), path.read_bytes()) for path in (script, *files)]

    def build(folder: Path) -> None:
        run("fakeroot", "sh", script, folder, *inputs, in_grub, *overlays)

    recipe = (inputs, inputs[-1].read_bytes(), in_grub, contents)
    return cached(f"disk-{flavour.name}", recipe, f"Making the {flavour.name} guest's disk", build)

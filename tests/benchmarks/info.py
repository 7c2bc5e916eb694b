"""cpu_split_info on generated trees."""

import atexit
import json
import multiprocessing
import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest import mock

from ansible_collections.coresplit.aio.plugins.module_utils._engine import info
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

from .harness import Figure, ratio, row
from .hosts import build_host

# CPUs, pods and threads.
USUAL, TENFOLD, LARGE = (64, 50, 2_000), (640, 500, 20_000), (512, 500, 20_000)


@cache
def root_of(size):
    root = tempfile.mkdtemp(prefix="coresplit-benchmark-")
    atexit.register(shutil.rmtree, root)
    build_host(Path(root), *size)
    return root


def examine(root):
    return info.run(Session(Machine(root)), {"root": root, "cfs_quota": "disabled"})


def paths_read(root):
    """The files that one call opens and the folders that it lists, each once."""
    with (
        mock.patch("os.open", wraps=os.open) as opened,
        mock.patch("os.listdir", wraps=os.listdir) as listed,
        mock.patch("os.scandir", wraps=os.scandir) as scanned,
    ):
        examine(root)
    calls = (opened.call_args_list, listed.call_args_list + scanned.call_args_list)
    return [list(dict.fromkeys(call.args[0] for call in each)) for each in calls]


def peak_kibibytes(root):
    examine(root)
    return int(re.search(r"VmHWM:\s*([0-9]+)", Path("/proc/self/status").read_text())[1])


@row("cpu_split_info on 512 CPUs, 500 pods and 20,000 threads, against a bare read", at_most=3)
def against_a_bare_read():
    root = root_of(LARGE)
    files, folders = paths_read(root)

    def bare_read():
        for folder in folders:
            with suppress(OSError):
                os.listdir(folder)
        for path in files:
            with suppress(OSError), open(path, "rb") as file:
                file.read()

    return ratio(partial(examine, root), bare_read)


@row("cpu_split_info on that host: peak memory of a new process", at_most=100, unit="MB")
def memory():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return Figure(pool.apply(peak_kibibytes, [root_of(LARGE)]) * 1024 / 1e6)


@row("cpu_split_info on that host: size of the result", at_most=200, unit="KB")
def result_size():
    result = examine(root_of(LARGE))
    return Figure(len(json.dumps(result)) / 1e3, f"{len(result['steps'])} steps, {len(result['findings'])} findings")


@row("cpu_split_info on ten times the usual host (64 CPUs, 50 pods, 2,000 threads)", at_most=12)
def scaling():
    return ratio(partial(examine, root_of(TENFOLD)), partial(examine, root_of(USUAL)))

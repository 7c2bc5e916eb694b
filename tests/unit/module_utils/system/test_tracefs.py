"""Plain folders stand in for instances. The scenario `noise` has real ones."""

import os
import signal
import subprocess
import sys

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import tracefs
from lab.waiting import wait_until

KILLED = f"""
import os, signal, sys
from {tracefs.__name__} import removed_afterwards
with removed_afterwards(sys.argv[1], None):
    os.mkdir(sys.argv[1])
    print("made", flush=True)
    os.killpg(0, signal.SIGKILL)
"""


def test_the_folder_goes_with_the_block(tmp_path):
    folder = tmp_path / "it's $HOME"
    with tracefs.removed_afterwards(str(folder), None):
        folder.mkdir()
    assert not folder.exists()


def test_the_folder_goes_when_the_whole_process_group_is_killed(tmp_path):
    folder = tmp_path / "instance"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}

    done = subprocess.run(
        [sys.executable, "-c", KILLED, folder],
        capture_output=True,
        env=environment,
        start_new_session=True,
        check=False,
    )

    assert (done.returncode, done.stdout) == (-signal.SIGKILL, b"made\n")
    wait_until(lambda: not folder.exists(), "the folder to go", interval=0.01)


@pytest.mark.parametrize(
    ("filesystems", "message"),
    [("nodev\tproc\n", "This kernel has no tracing"), ("nodev\ttracefs\n", "mount -t tracefs")],
)
def test_a_host_without_tracing_is_told_why(tree, monkeypatch, filesystems, message):
    machine = tree.write("/proc/filesystems", filesystems).machine()
    machine.locate = lambda path: str(tree.path(path))
    machine.live = True
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    with pytest.raises(Refusal, match=message):
        tracefs.find_instances(machine)

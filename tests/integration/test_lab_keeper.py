"""The keeper of the lab ends when it is told to, whatever it is doing. No guest is started."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def on_one_cpu():
    """The client then runs as soon as the keeper has written to it, while the keeper is still in that call."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    yield
    os.sched_setaffinity(0, before)


@pytest.mark.usefixtures("on_one_cpu")
def test_a_keeper_stopped_in_the_middle_of_an_answer_ends_and_removes_its_folder(tmp_path):
    folder = tmp_path / "lab"
    folder.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")
        listener.listen()
        keeper = subprocess.Popen(
            [sys.executable, "-m", "lab.keeper", folder, str(listener.fileno()), "0"],
            cwd=Path(__file__).parents[1],
            pass_fds=[listener.fileno()],
        )
        address = listener.getsockname()
    # The listener is now the keeper's alone, so a keeper that dies resets the connection.
    try:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(address)
            client.sendall(b"use no-such-set-up\n")
            assert client.recv(1)
        keeper.terminate()
        assert keeper.wait(timeout=60) == 0
    finally:
        keeper.kill()
        keeper.wait()
    assert not folder.exists()

import errno
import os
import sys

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import MAX_FILE_SIZE, Machine, encode


def test_reads(tree):
    machine = tree.write("/a/value", "0-3\n\0").write("/a/b/latin", b"\xe9\r\n").machine()
    tree.path("/a/link").symlink_to("b")
    assert machine.value("/a/value") == "0-3"
    assert encode(machine.read("/a/link/latin")) == b"\xe9\r\n"
    assert machine.entries("/a") == ["b", "link", "value"]
    assert (machine.folders("/a"), machine.link("/a/link"), machine.modified("/a")) == (["b"], "b", None)


@pytest.mark.parametrize("path", ["/absent", "/file/below", "/nul\0", pytest.param("/x" * 5000, id="long")])
def test_what_is_not_there_gives_nothing(tree, path):
    machine = tree.write("/file").machine()
    assert (machine.read(path), machine.entries(path), machine.exists(path)) == (None, [], False)


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE, errno.EMFILE, errno.EACCES])
@pytest.mark.parametrize(
    ("call", "method"),
    [("open", "read"), ("read", "read"), ("listdir", "entries"), ("scandir", "folders"), ("stat", "exists")],
)
def test_an_error_is_not_absence_except_in_the_kernels_files(tree, monkeypatch, number, call, method):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    read = getattr(tree.write("/etc/file").write("/proc/7/stat").machine(), method)
    with monkeypatch.context() as patch:
        patch.setattr(os, call, fail)
        assert not read("/proc/7/stat")
        with pytest.raises(Refusal) as refusal:
            read("/etc/file")
    assert f"/etc/file cannot be read: {os.strerror(number).lower()}. " in str(refusal.value)


def test_a_folder_or_a_loop_on_a_live_host_is_not_an_absent_file(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for path, cause in ((tmp_path, "is a directory"), (tmp_path / "loop", "too many levels")):
        with pytest.raises(Refusal, match=cause):
            Machine().read(str(path))


def test_links_and_dots_stay_within_the_root(tree, tmp_path):
    (tmp_path / "file").write_text("outside")
    machine = tree.write("/file", "inside").machine()
    for name, target in {"up": "../file", "absolute": "/file", "folder": "../..", "real": tmp_path / "file"}.items():
        tree.path(name).symlink_to(target)
    assert {machine.read(path) for path in ("/../file", "/up", "/absolute", "/folder/file")} == {"inside"}
    assert machine.read("/real") is None


def test_pipes_and_loops_are_not_followed(tree):
    os.mkfifo(tree.path("/pipe"))
    tree.path("/loop").symlink_to("loop")
    tree.path("/deep").symlink_to("deep" + "/x" * 150)
    for path in ("/pipe", "/loop", "/deep"):
        assert (tree.machine().read(path), tree.machine().exists(path)) == (None, False)


def test_the_size_limit_is_exact(tree):
    os.truncate(tree.write("/big").path("/big"), MAX_FILE_SIZE)
    assert len(tree.machine().read_bytes("/big")) == MAX_FILE_SIZE
    os.truncate(tree.path("/big"), MAX_FILE_SIZE + 1)
    with pytest.raises(Refusal, match="/big is over 16 MiB"):
        tree.machine().read("/big")


def test_a_copy_runs_no_command(tree):
    machine, command = Machine(str(tree.root)), ["touch", str(tree.path("/ran"))]
    assert machine.run(command, check=False) == b""
    with pytest.raises(Failure, match="copy of a host"):
        machine.run(command)
    assert tree.snapshot() == {}


def test_a_failing_command_is_quoted():
    command = [sys.executable, "-c", "print('out'); raise SystemExit('why')"]
    assert Machine().run(command, check=False) == b"out\n"
    with pytest.raises(Failure, match="failed: why"):
        Machine().run(command)

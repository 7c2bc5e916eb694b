import errno
import os

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import FILE, Change
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._system import files


def test_only_differences_are_changes(tree):
    machine = tree.write("/same", "a").write("/old", "a").machine()
    wanted = {"/same": "a", "/old": None, "/absent": None, "/new": ""}
    assert files.file_changes(machine, wanted) == [Change(FILE, "/old", "a", None), Change(FILE, "/new", None, "")]


def test_a_file_is_made_and_removed(tree):
    files.put(tree.machine(), "/etc/a/file", "\udce9\r\n", mode=0o640)
    assert tree.snapshot() == {"/etc/a/file": b"\xe9\r\n"}
    assert tree.path("/etc/a/file").stat().st_mode & 0o777 == 0o640
    for _ in range(2):
        files.put(tree.machine(), "/etc/a/file", None)
    assert tree.snapshot() == {}


def test_owner_mode_and_links_are_kept(tree):
    real = tree.write("/opt/real", "old").path("/opt/real")
    real.chmod(0o604)
    owner = (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(real, *owner)
    tree.path("/link").symlink_to("opt/real")
    files.put(tree.machine(), "/link", "new")
    assert tree.path("/link").is_symlink()
    status = real.stat()
    assert (real.read_text(), status.st_mode & 0o777, status.st_uid, status.st_gid) == ("new", 0o604, *owner)


def test_a_write_cannot_leave_the_root(tree, tmp_path):
    tree.path("/link").symlink_to("../file")
    files.put(tree.machine(), "/link", "new")
    assert tree.read("/file") == "new"
    assert not (tmp_path / "file").exists()


def test_a_full_disk_leaves_the_old_file_and_no_draft(tree, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Failure, match=r"/file could not be written.*Free some space"):
        files.put(tree.write("/file", "old").machine(), "/file", "new")
    assert tree.snapshot() == {"/file": b"old"}

import contextlib
import select

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._system.inotify import Inotify


@pytest.fixture
def inotify():
    with contextlib.closing(Inotify()) as opened:
        yield opened


def is_woken(inotify):
    woken = bool(select.select([inotify], [], [], 0)[0])
    inotify.drain()
    return woken


def test_it_wakes_for_a_new_folder_or_a_replaced_file_and_not_for_a_write(inotify, tmp_path):
    (tmp_path / "file").touch()
    assert inotify.watch([str(tmp_path)])
    assert not inotify.watch([str(tmp_path)])

    (tmp_path / "file").write_text("text")
    assert not is_woken(inotify)
    (tmp_path / "folder").mkdir()
    assert is_woken(inotify)
    (tmp_path / "file").rename(tmp_path / "other")
    assert (is_woken(inotify), is_woken(inotify)) == (True, False)


def test_an_absent_folder_is_awaited_from_above_and_that_watch_is_then_dropped(inotify, tmp_path):
    wanted = tmp_path / "log" / "pods"
    inotify.watch([str(wanted)])
    wanted.mkdir(parents=True)
    assert is_woken(inotify)
    assert inotify.watch([str(wanted)])
    is_woken(inotify)

    (tmp_path / "unrelated").mkdir()
    assert not is_woken(inotify)

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import FILE, Change
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

FIRST, SECOND = Change(FILE, "/a", "old", "new"), Change(FILE, "/b", None, "new")


@pytest.fixture
def session(tree):
    session = Session(tree.machine())
    yield session
    session.unlock()


def test_nothing_to_do_writes_nothing(session, tree):
    assert not session.begin([])
    assert tree.snapshot() == {}


def test_check_mode_reports_and_writes_nothing(tree):
    session = Session(tree.machine(), check_mode=True)
    assert not session.begin([FIRST, SECOND])
    session.retract([SECOND])
    assert (session.changes, tree.snapshot()) == ([FIRST], {})


def test_originals_are_on_disk_before_the_change_and_go_with_a_retraction(session):
    assert session.begin([FIRST, SECOND])
    assert list(record.load(session.machine).originals) == [(FILE, "/a"), (FILE, "/b")]
    session.retract([SECOND])
    assert (session.changes, list(record.load(session.machine).originals)) == ([FIRST], [(FILE, "/a")])


def test_without_recording_there_is_no_record(session, tree):
    session.recording = False
    assert session.begin([FIRST])
    assert record.PATH not in tree.snapshot()

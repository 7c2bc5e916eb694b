"""No write, removal or lock follows a link that another user could have made."""

import os

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import files, lock, places
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine

METRICS = "/var/lib/exporter/text/coresplit.prom"
SECRET = "/etc/private/coresplit.prom"
STRANGER = 4242


@pytest.fixture
def link(tree, monkeypatch):
    """Makes a link. Only root can give one away, so `lstat` reports the other owner."""
    tree.write(SECRET, "precious").path(SECRET).chmod(0o600)
    given, lstat = set(), os.lstat

    def with_owner(*arguments, **options):
        status = lstat(*arguments, **options)
        return os.stat_result((*status[:4], STRANGER, *status[5:])) if status.st_ino in given else status

    def make(path, target, *, strangers=False, folder_mode=0o755):
        tree.path(path).parent.mkdir(parents=True, exist_ok=True)
        tree.path(path).symlink_to(target)
        tree.path(path).parent.chmod(folder_mode)
        given.update([lstat(tree.path(path)).st_ino] if strangers else [])

    monkeypatch.setattr(os, "lstat", with_owner)
    return make


@pytest.mark.parametrize("folder_mode", [0o777, 0o1777])
def test_a_users_link_at_the_path_is_replaced_and_lends_the_file_nothing(tree, link, folder_mode):
    link(METRICS, SECRET, strangers=True, folder_mode=folder_mode)
    files.put(tree.machine(), METRICS, "new")
    assert tree.snapshot() == {SECRET: b"precious", METRICS: b"new"}
    assert tree.path(METRICS).stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("how", [{"strangers": True}, {"folder_mode": 0o777}, {"folder_mode": 0o1777}])
def test_any_other_doubtful_link_is_refused_and_a_removal_takes_only_the_link(tree, link, how):
    link(METRICS, SECRET, **how)
    with pytest.raises(Failure, match="it is a link that a user other than root could have made"):
        files.put(tree.machine(), METRICS, "new")
    files.put(tree.machine(), METRICS, None)
    assert tree.snapshot() == {SECRET: b"precious"}
    assert not tree.path(METRICS).is_symlink()


@pytest.mark.parametrize("text", ["new", None])
@pytest.mark.parametrize("how", [{"strangers": True}, {"folder_mode": 0o777}])
def test_a_link_in_place_of_a_folder_is_refused(tree, link, how, text):
    link("/var/lib/exporter/text", "/etc/private", **how)
    with pytest.raises(Failure, match="/var/lib/exporter/text is a link"):
        files.put(tree.machine(), METRICS, text)
    assert tree.snapshot() == {SECRET: b"precious"}


def test_roots_link_is_doubtful_below_a_folder_that_others_can_rearrange(tree, link):
    link(METRICS, SECRET)
    tree.path("/var/lib/exporter").chmod(0o777)
    with pytest.raises(Failure, match="is a link"):
        files.put(tree.machine(), METRICS, "new")


def test_roots_link_does_not_vouch_for_the_link_that_it_leads_to(tree, link):
    link("/etc/config", "/home/guest/notes/coresplit.prom")
    link("/home/guest/notes", "/etc/private", strangers=True)
    with pytest.raises(Failure, match="/home/guest/notes is a link"):
        files.put(tree.machine(), "/etc/config", "new")


def test_roots_own_links_are_followed_in_any_component(tree, link):
    link("/var/lib/kubelet", "../../data/kubelet")
    link("/data/kubelet/config.yaml", SECRET)
    files.put(tree.machine(), "/var/lib/kubelet/config.yaml", "new")
    assert tree.read(SECRET) == "new"


def test_a_circle_of_links_ends(tree, link):
    link("/one", "two")
    link("/two", "one")
    with pytest.raises(Failure, match="levels of symbolic links"):
        files.put(tree.machine(), "/one", "new")


def test_a_folder_that_is_swapped_after_the_check_changes_nothing(tree, link, monkeypatch):
    folder, replace = tree.write(METRICS, "old").path(METRICS).parent, files._write_over

    def swap_first(*arguments):
        folder.rename(folder.with_name("moved"))
        folder.symlink_to(tree.path("/etc/private"))
        replace(*arguments)

    monkeypatch.setattr(files, "_write_over", swap_first)
    files.put(tree.machine(), METRICS, "new")
    assert (tree.read(SECRET), tree.read("/var/lib/exporter/moved/coresplit.prom")) == ("precious", "new")


def test_a_link_at_the_drafts_name_is_not_followed(tree, link):
    link("/var/lib/exporter/text/.coresplit.prom.coresplit-new", tree.path(SECRET), strangers=True, folder_mode=0o777)
    files.put(tree.machine(), METRICS, "new")
    assert tree.snapshot() == {SECRET: b"precious", METRICS: b"new"}


@pytest.mark.parametrize("path", [lock.PATH, lock.STAMP])
@pytest.mark.parametrize("folder_mode", [0o755, 0o777])
def test_the_lock_follows_no_such_link(tree, link, path, folder_mode):
    link(path, SECRET, strangers=True, folder_mode=folder_mode)
    with pytest.raises((places.ForeignLink, OSError), match="link"):
        lock.acquire(tree.machine(), None, "a test")
    assert tree.read(SECRET) == "precious"


def test_a_plan_refuses_what_the_write_would(tree, link):
    link("/config", tree.path(SECRET), strangers=True)
    with pytest.raises(Refusal, match="is a link"):
        files.file_changes(Machine(), {str(tree.path("/config")): "new"})

import contextlib
import gzip
import io
import stat
import tarfile

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.capture_notes import PATH as NOTES
from ansible_collections.coresplit.aio.plugins.module_utils._host.roots import open_root
from ansible_collections.coresplit.aio.plugins.module_utils._system import archive
from ansible_collections.coresplit.aio.plugins.module_utils._system.archive import FOLDER, Member, pack, unpack
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

quickly = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)


def file(text):
    return Member(stat.S_IFREG | 0o644, text.encode())


def link(target):
    return Member(stat.S_IFLNK | 0o777, target.encode())


def capture(members=None, version=1):
    return pack({NOTES: file(f'{{"version": {version}}}'), **(members or {})})


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "host.tar.gz").write_bytes(data)
        return str(tmp_path / "host.tar.gz")

    return save


def test_it_reads_like_a_folder(saved):
    members = {"/a/b/c": file("1\n"), "/a/empty": FOLDER, "/a/to": link("b"), "/top": link("/a/to/c")}
    machine = open_root(saved(capture(members)))
    assert not machine.live
    assert machine.entries("/a") == ["b", "empty", "to"]
    assert machine.folders("/a/") == ["b", "empty"]
    assert [machine.value(path) for path in ("/top", "/a/to/c", "/a//empty/../b/c", "/a", "/x")] == [*"111", None, None]
    assert (machine.link("/a/to"), machine.link("/a/b")) == ("b", None)
    assert machine.is_folder("/a/to")


def test_nothing_leads_out(saved, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("private")
    members = {"/abs": link(str(outside)), "/up": link("../outside"), "/loop": link("loop"), "/../planted": file("x")}
    machine = open_root(saved(capture(members)))
    assert [machine.read(path) for path in ("/abs", "/up", "/loop", "/../outside", str(outside))] == [None] * 5
    with pytest.raises(FileNotFoundError):
        machine.set_value("/abs", "x")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["host.tar.gz", "outside"]


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_capture_packed_again_by_tar_is_read(saved, tree, form):
    deep = f"/{'d' * 90}/{'f' * 90}"
    tree.write(NOTES, '{"version": 1}').write(deep, "deep")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=form) as tar:
        tar.add(tree.root, ".")
    assert open_root(saved(packed.getvalue())).read(deep) == "deep"


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (capture(version=2), "version 2, from a newer release. Upgrade"),
        (capture(version='"1"'), "is corrupt"),
        (pack({"/etc/hostname": file("x")}), "is not a capture"),
        (capture()[:-12], "cut short"),
        (gzip.compress(b"1" * 2000), "not a readable capture"),
        (gzip.compress(gzip.decompress(capture())[:1024] + b"1" * 512), "damaged"),
        (b"\xfd7zXZ\0", "a sosreport must be unpacked"),
        (capture({"/a" * 3000: FOLDER}), "too long"),
    ],
    ids=range(8),
)
def test_what_is_not_our_capture_is_refused(saved, data, why):
    with pytest.raises(Refusal, match=why):
        open_root(saved(data))


@pytest.mark.parametrize("limit", ["MAX_SIZE", "MAX_MEMBERS", "MAX_FILE_SIZE"])
def test_limits(saved, monkeypatch, limit):
    path = saved(capture({f"/{number}": file("x" * 5000) for number in range(20)}))
    monkeypatch.setattr(archive, limit, 10 if limit == "MAX_MEMBERS" else 4000)
    with pytest.raises(Refusal, match="far more than a capture does"):
        open_root(path)


def test_a_missing_root_is_refused(tmp_path):
    with pytest.raises(Refusal, match="does not exist"):
        open_root(str(tmp_path / "nothing"))


def test_an_unpacked_capture_of_a_newer_version_is_refused(tree):
    with pytest.raises(Refusal, match="newer release"):
        open_root(str(tree.write(NOTES, '{"version": 9}').root))


names = st.text(st.characters(exclude_characters="/\0.", codec="utf-8"), min_size=1, max_size=150)


@quickly
@given(st.dictionaries(names.map("/".__add__), st.just(FOLDER) | st.text().map(file) | names.map(link), max_size=5))
def test_round_trip(saved, members):
    assert unpack(saved(pack(members))) == members


@quickly
@given(st.integers(0, 2500), st.binary(min_size=1, max_size=12))
def test_damage_is_at_worst_refused(saved, position, damage):
    data = bytearray(gzip.decompress(capture({"/" + "a" * 200: link("b")})))
    data[position : position + len(damage)] = damage
    with contextlib.suppress(Refusal):
        open_root(saved(gzip.compress(data))).folders("/")

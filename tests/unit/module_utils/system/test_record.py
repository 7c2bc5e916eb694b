from pathlib import Path

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import CPUSET, FILE, MASK, Change
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.record import Original, Record

# Hosts keep such a record for years. Never edit it: add a file for each new version.
VERSION_1 = (Path(__file__).parent / "state-version-1.json").read_text()


def load(tree, text):
    return record.load(tree.write(record.PATH, text).machine())


def test_no_record_is_an_empty_one(tree):
    assert record.load(tree.machine()) == Record()


def test_version_1_always_loads(tree):
    loaded = load(tree, VERSION_1)
    assert (loaded.applied.layout["vswitch"], str(loaded.applied.online), loaded.previous) == ("4-5", "0-7", None)
    assert loaded.applied.options["platform_memory"] == "1Gi"
    assert loaded.of_kind(CPUSET) == [Original(CPUSET, "/system.slice", "", "0-1", "first", "cpusets")]
    assert loaded.kept["daemons"] == loaded.applied


@pytest.mark.parametrize(
    ("kind", "target", "concern"),
    [
        ("file", "/opt/flags", "kubelet"),
        ("setting", "cpuCFSQuota", "kubelet"),
        ("file", "/etc/systemd/system/kubepods-.slice.d/zz-coresplit-pods.conf", "cpusets"),
        ("cpuset", "/kubepods", "cpusets"),
        ("file", "/etc/default/irqbalance", "irqs"),
        ("irq", "24", "irqs"),
        ("mask", "7", "masks"),
        ("quota", "/kubepods/pod1", "quota"),
    ],
)
def test_an_entry_of_version_1_gets_its_concern(kind, target, concern):
    assert record.read_original({"kind": kind, "target": target, "original": None, "ours": ""}).concern == concern


def test_a_saved_record_is_private_and_loads_the_same(tree):
    saved = load(tree, VERSION_1).noting([Change(FILE, "/latin", "\udce9", "")], "first")
    tree.path(record.PATH).unlink()
    record.save(tree.machine(), saved)
    assert record.load(tree.machine()) == saved
    assert tree.path(record.PATH).stat().st_mode & 0o777 == 0o600


CORRUPT = {
    "empty": "",
    "cut short": VERSION_1[:100],
    "a list": "[]",
    "bottomless": "[" * 100_000,
    "version as text": VERSION_1.replace('"version": 1', '"version": "1"'),
    "bad option": VERSION_1.replace("1Gi", "lots"),
    "bad layout": VERSION_1.replace('"platform": "0-1"', '"platform": 0'),
    "bad original": VERSION_1.replace('"ours": "0-1"', '"ours": 1'),
}


@pytest.mark.parametrize("text", CORRUPT.values(), ids=CORRUPT)
def test_a_corrupt_record_is_refused(tree, text):
    with pytest.raises(Refusal, match=f"{record.PATH} is corrupt"):
        load(tree, text)


def test_a_newer_record_is_refused(tree):
    with pytest.raises(Refusal, match=r"version 99.*Upgrade"):
        load(tree, '{"version": 99}')


def test_the_first_original_is_kept_until_it_is_back():
    noted = Record().noting([Change(FILE, "/f", "a", "b")], "first").noting([Change(FILE, "/f", "b", "c")], "second")
    assert noted.of_kind(FILE) == [Original(FILE, "/f", "a", "c")]
    assert noted.noting([Change(FILE, "/f", "c", "a")], "second") == Record()


def test_live_values_belong_to_their_boot():
    noted = Record().noting([Change(MASK, "7", "0-7", "0"), Change(CPUSET, "/a", "0-7", "0")], "first")
    noted = noted.noting([Change(CPUSET, "/a", "0-3", "0")], "second")
    assert noted.of_kind(MASK, CPUSET) == [Original(CPUSET, "/a", "0-3", "0", "second")]

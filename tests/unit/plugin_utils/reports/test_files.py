import os
from urllib.parse import unquote

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.files import file_stem, save
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("host", "stem"),
    [("edge-1_a.example", "edge-1_a.example"), ("../x", "%2E.%2Fx"), ("-rf", "%2Drf"), ("fd00::1", "fd00%3A%3A1")],
)
def test_file_names(host, stem):
    assert file_stem(host) == stem


@given(st.text(min_size=1, max_size=16))
def test_a_file_name_is_safe_and_tells_its_host(host):
    assert "/" not in file_stem(host)
    assert unquote(file_stem(host)) == host


def test_long_names_fit_and_stay_apart():
    stems = {file_stem("é" * 300 + end) for end in "ab"}
    assert [len(stem) for stem in stems] == [217, 217]


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "new/audit.prom"
    save(path, b"old", 0o600, "coresplit_report_dir")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Failure, match=r"No space left on device\. Set coresplit_report_dir"):
        save(path, b"new", 0o600, "coresplit_report_dir")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: b"old"}

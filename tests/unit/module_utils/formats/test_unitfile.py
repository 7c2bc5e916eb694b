import contextlib

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._formats import unitfile
from hypothesis import given
from hypothesis import strategies as st

NAMES = st.text("abAB", min_size=1)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_settings_come_in_order(end):
    lines = ["\ufeff[Unit]", "; c", " A = b=c ", "junk", "[Service]", "X=", "X=a\\", "# c\\", "b\\\\", "Y=z\\"]
    assert unitfile.parse(end.join(lines), "u") == [
        ("Unit", "A", "b=c"),
        ("Service", "X", ""),
        ("Service", "X", "a b\\\\"),
        ("Service", "Y", "z"),
    ]


def test_a_broken_header_names_its_line():
    with pytest.raises(Refusal, match=r"u, line 2, .*\[Service"):
        unitfile.parse("# c\n[Service\nA=1\n", "u")


@given(st.lists(st.tuples(NAMES, NAMES, st.text('ab=#" ').map(str.strip))))
def test_round_trip(settings):
    assert unitfile.parse("".join(f"[{each[0]}]\n{each[1]}={each[2]}\n" for each in settings), "u") == settings


@given(st.text("[]=a#\\ \r\n\0"))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(Refusal):
        unitfile.parse(text, "u")

import contextlib

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import (
    GI,
    MI,
    cores,
    format_bytes,
    parse_bytes,
    parse_microseconds,
    parse_millicores,
)
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "count"),
    [("1.5Gi", 1536 * MI), ("2G", 2 * 10**9), ("1e3", 1000), ("1E", 10**18), (".5Ki", 512), ("500m", 1), (7, 7)],
)
def test_bytes(text, count):
    assert parse_bytes(text) == count


@pytest.mark.parametrize(("text", "count"), [("500m", 500), (2, 2000), (0.1, 100), ("1u", 1), ("-1", -1000)])
def test_millicores_round_up(text, count):
    assert parse_millicores(text) == count


@pytest.mark.parametrize("text", ["", "Gi", "1GB", "1 Gi", "1K", "1e999", None])
def test_what_kubernetes_rejects_is_refused(text):
    with pytest.raises(Refusal, match="not a Kubernetes quantity"):
        parse_bytes(text)


def test_the_shortest_spelling_is_written():
    assert [format_bytes(n) for n in (0, 16500 * MI, 2 * GI, 2 * 10**9, 1001)] == ["0", "16500Mi", "2Gi", "2G", "1001"]
    assert [str(cores(n)) for n in (32000, 35500)] == ["32", "35.5"]


@given(st.integers(0, 1 << 20), st.sampled_from([1, 1000, 1024, MI, GI]))
def test_round_trip(count, unit):
    assert parse_bytes(format_bytes(count * unit)) == count * unit


@given(st.text("019.+-eEKMGim"))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(Refusal):
        parse_millicores(text)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("100ms", 100_000),
        ("1s500ms", 1_500_000),
        ("0.5ms", 500),
        ("250µs", 250),
        ("999.6us", 999.6),
        ("100", None),
        ("1s x", None),
        ("", None),
    ],
)
def test_durations(text, count):
    assert parse_microseconds(text) == count


@given(st.integers(0, 10**12), st.text("0123456789.nuµmsh "))
def test_a_duration_round_trips_and_no_text_raises(count, text):
    assert parse_microseconds(f"{count // 1000}ms{count % 1000}us") == count
    assert (parse_microseconds(text) or 0) >= 0

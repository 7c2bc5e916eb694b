import contextlib
import time

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import MAX_CPUS, CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from hypothesis import given
from hypothesis import strategies as st

IDS = st.sets(st.integers(0, 130))


@pytest.mark.parametrize(
    ("text", "normal"),
    [("", ""), ("3,0-2,8\n", "0-3,8"), ("0-7:2/4", "0-1,4-5"), ("1-9:1/4", "1,5,9"), ("0-3:8/8", "0-3")],
)
def test_lists(text, normal):
    assert str(CpuSet.parse(text)) == normal


@pytest.mark.parametrize(("cpus", "mask"), [("", "0"), ("0-1", "3"), ("32", "1,00000000"), ("0,32-39", "ff,00000001")])
def test_masks_have_a_comma_every_32_bits(cpus, mask):
    assert CpuSet.parse(cpus).mask() == mask
    assert str(CpuSet.parse_mask(mask)) == cpus


@pytest.mark.parametrize(
    ("text", "message"),
    [("3-1", 'Use "1-3"'), ("a", "not a CPU"), ("-1", "not a CPU"), ("0-999999999", "no host"), ("0-7:5/4", "stride")],
)
def test_bad_lists(text, message):
    with pytest.raises(Refusal, match=message):
        CpuSet.parse(text)


@pytest.mark.parametrize("text", ["", "0x3", "1,123456789", pytest.param("1" + ",0" * 3000, id="too wide")])
def test_bad_masks(text):
    with pytest.raises(Refusal):
        CpuSet.parse_mask(text)


def test_the_longest_list_is_read_quickly():
    start = time.process_time()
    assert len(CpuSet.parse(",".join(map(str, range(MAX_CPUS))))) == MAX_CPUS
    assert time.process_time() - start < 3


@given(IDS)
def test_round_trips(ids):
    cpus = CpuSet(ids)
    assert list(cpus) == sorted(ids)
    assert CpuSet.parse(str(cpus)) == CpuSet.parse_mask(cpus.mask()) == cpus


@given(IDS, IDS)
def test_it_behaves_as_a_set(left, right):
    a, b = CpuSet(left), CpuSet(right)
    assert (set(a | b), set(a & b), set(a - b)) == (left | right, left & right, left - right)
    assert (a <= b, a < b, len(a), bool(a), 3 in a) == (left <= right, left < right, len(left), bool(left), 3 in left)


@given(st.integers(0, 40), st.integers(0, 90), st.integers(1, 9), st.integers(0, 9))
def test_strides(first, length, used, skipped):
    expected = [first + step for step in range(length + 1) if step % (used + skipped) < used]
    assert list(CpuSet.parse(f"{first}-{first + length}:{used}/{used + skipped}")) == expected


@given(st.text("0129f-,:/ \n"), st.sampled_from([CpuSet.parse, CpuSet.parse_mask]))
def test_any_text_is_read_or_refused(text, parse):
    with contextlib.suppress(Refusal):
        parse(text)

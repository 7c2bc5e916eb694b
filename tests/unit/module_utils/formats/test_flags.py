import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._formats import flags
from hypothesis import given, settings
from hypothesis import strategies as st

PIECES = ["--a", "--b", "--a=1", "--b_c", "-v", "--", "1", "=", " ", " ", "\n", "\r\n", '"', "'", "\\", "#", "\ufeff"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
VALUES = st.lists(st.sampled_from(["0,1", "true", "", "a b", "it's", '"', "\\", "--x", "a<1;b"]), max_size=3)


def read(text, switches=()):
    return flags.parse(flags.split(text), switches)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  a\tb\r\nc ", ["a", "b", "c"]),
        ('--cpus="0-1" "a b" \'c "d"\'', ["--cpus=0-1", "a b", 'c "d"']),
        (r'a\ b "c\"d" ""', ["a b", 'c"d', ""]),
        ('a "b c', ["a", "b c"]),
        ("\ufeff# it's a comment\n--a=#1\n  # --b\n", ["--a=#1"]),
    ],
)
def test_split(text, words):
    assert flags.split(text) == words


def test_every_spelling_of_a_flag():
    text = "/usr/bin/kubelet --a=1 --b 2 --c_d=x=y --on stray -v 3 -v=4 -v5 --n -1 --bare --a= --last -- --no=1"
    assert read(text, {"on"}) == [
        *[("a", "1"), ("b", "2"), ("c-d", "x=y"), ("on", "true"), ("v", "3"), ("v", "4"), ("v", "5")],
        *[("n", "-1"), ("bare", "true"), ("a", ""), ("last", "true")],
    ]


@pytest.mark.parametrize(
    ("before", "values", "after"),
    [
        ("", ["1"], "--a-b=1"),
        ("--x  --a_b=1   --y 2", ["0,1"], "--x  --a_b=0,1   --y 2"),
        ("--a-b 1 --y", ["2"], "--a-b 2 --y"),
        ("--a-b='1'", ["2"], "--a-b='2'"),
        ('--a-b="1"', ["1"], '--a-b="1"'),
        ('"--a-b=1" --y', ["2"], "--a-b=2 --y"),
        ("--a-b --y", ["false"], "--a-b=false --y"),
        ("--a-b false", ["false"], "--a-b=false"),
        ("--a-b=1 --x --a-b 2 --y", [], "--x --y"),
        ("--a-b=1 --x --a-b=2", ["2"], "--x --a-b=2"),
        ("--a-b=k=1 --a-bc=1", ["k=1", "l=2"], "--a-b=k=1 --a-bc=1 --a-b=l=2"),
        ("--x", ["0:memory=1Gi;1:memory=1Gi"], '--x --a-b="0:memory=1Gi;1:memory=1Gi"'),
        ("# --a-b=0\r\n--x=1\r\n", ["1"], "# --a-b=0\r\n--x=1\r\n--a-b=1\r\n"),
        ("--x\n--y", ["1"], "--x\n--y\n--a-b=1"),
        ("# why\n  --a-b 1\n--y\n", [], "# why\n--y\n"),
        ("--x\n--a-b=1", [], "--x"),
    ],
)
def test_edit(before, values, after):
    assert flags.edit(before, {"a-b": values}) == after


@settings(max_examples=500)
@given(TEXTS, VALUES)
def test_an_edit_gives_its_values_and_keeps_other_flags(text, values):
    edited = flags.edit(text, {"a": values})
    assert [value for name, value in read(edited) if name == "a"] == values
    assert [name for name, _ in read(edited) if name != "a"] == [name for name, _ in read(text) if name != "a"]

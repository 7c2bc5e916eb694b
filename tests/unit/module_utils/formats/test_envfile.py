import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._formats import envfile, flags
from hypothesis import given, settings
from hypothesis import strategies as st

PIECES = ["A=", "A=", "B=", "--a=1", "--b", "x", " ", " ", "\n", "\r\n", "\\\n", '"', "'", "\\", "#", "$", "\ufeff"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
KUBESPRAY = 'V="--v=2"\nA="--config=/etc/k.yaml \\\n--cpus=0 \\\n--node-ip=10.0.0.1 \\\n "\nZ=""\n'
STARLINGX = '# Puppet\nA=--node-ip=10.0.0.1 --cpus="0-1" --max-pods 110 --labels=""\n'


def parses(text):
    try:
        return envfile.parse(text, "env")
    except Refusal:
        return None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A=1", "1"),
        ("\ufeff# Comment.\r\nA=1\r\n", "1"),
        ("  A = a  b \t\n", "a  b"),
        ("A=1\n# A=2\n; A=3\nexport A=4\nnonsense\n", "1"),
        ("A=1\nA=\n", ""),
        ("A=a # b\n", "a # b"),
        ('A=--a="0-1" --b\n', '--a="0-1" --b'),
        ("A=a \\\n  b\\ \n", "a   b "),
        ("A='a \\\n\"b'\n", 'a \\\n"b'),
        ('A="a \\\nb\n\\"\\$\\n"\r\n', 'a b\n"$\\n'),
        ("A=\"a\" 'b' c\n", "abc"),
    ],
)
def test_values_follow_systemd(text, value):
    assert envfile.parse(text, "env") == {"A": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('B=1\r\nA="--a\r\n', "env, line 2, .* never closed"),
        ("A=--a\xa0--b\n", "env, line 1, .* no-break space"),
        ("A=1".encode("utf-16").decode("latin-1"), "env, line 1, .* UTF-8"),
        pytest.param("#" * (2 << 20), "env is over 1 MiB", id="huge"),
    ],
)
def test_refusals_name_the_file_and_line(text, message):
    with pytest.raises(Refusal, match=message):
        envfile.parse(text, "env")


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("", "0,1", "A=0,1\n"),
        ("#A=\r\n", "a b", '#A=\r\nA="a b"\r\n'),
        ("B=1", "2", "B=1\nA=2"),
        ("B=1 \\\n", "2", "B=1 \\\n\nA=2\n"),
        ("A=1\nA='2'\nB=3\n", "4", "A=1\nA='4'\nB=3\n"),
        ("A='2'\n", "it's $5", 'A="it\'s \\$5"\n'),
        ('A=1\n# keep\nA="2\n3"\nB=3\n', None, "# keep\nB=3\n"),
        ("\ufeffB=2\nA=1\n", None, "\ufeffB=2\n"),
    ],
)
def test_assign(before, value, after):
    assert envfile.assign(before, "A", value, "env") == after


@pytest.mark.parametrize(
    ("before", "values", "after"),
    [
        ("A=\n", ["0,1"], "A=--cpus=0,1\n"),
        ('A=""', ["0,1"], 'A="--cpus=0,1"'),
        ("B=1\n", [], "B=1\n"),
        ("A='--a --cpus 1'\r\n", ["2"], "A='--a --cpus 2'\r\n"),
        ('A="--cpus=\\"1\\" --a"\n', ["2"], 'A="--cpus=\\"2\\" --a"\n'),
        ("A=--cpus=1\nA=--a\n", ["2"], "A=--cpus=1\nA=--a --cpus=2\n"),
        ("A=--a \\\n  --cpus=1 \\\n  --b\n", [], "A=--a \\\n  --b\n"),
        ('A="--cpus=1 \\\n--b"\n', [], 'A="--b"\n'),
        ('A="--a \\\r\n --cpus=1 \\\r\n --b"\r\n', ["2"], 'A="--a \\\r\n --cpus=2 \\\r\n --b"\r\n'),
        (STARLINGX, ["0-3"], STARLINGX.replace("0-1", "0-3")),
        (STARLINGX, [], STARLINGX.replace(' --cpus="0-1"', "")),
        (KUBESPRAY, ["0-3"], KUBESPRAY.replace("cpus=0", "cpus=0-3")),
        (KUBESPRAY, [], KUBESPRAY.replace("--cpus=0 \\\n", "")),
        (KUBESPRAY, ["0", "1"], KUBESPRAY.replace("10.0.0.1", "10.0.0.1 --cpus=1")),
    ],
)
def test_edit_flags(before, values, after):
    assert envfile.edit_flags(before, "A", {"cpus": values}, "env") == after


def test_a_line_that_a_bom_hides_from_systemd_stays_out_of_force():
    assert envfile.edit_flags("\ufeffA=--a\r\n", "A", {"b": ["1"]}, "env") == "\ufeffA=--a\r\nA=--b=1\r\n"


@settings(max_examples=300)
@given(TEXTS, st.none() | st.text("ab \t\n\r\"'\\$#"))
def test_an_assignment_reads_back_and_changes_no_other(text, value):
    if (before := parses(text)) is not None:
        after = envfile.parse(envfile.assign(text, "A", value, "env"), "env")
        assert after.pop("A", None) == value
        assert after == {name: item for name, item in before.items() if name != "A"}


@settings(max_examples=300)
@given(TEXTS, st.lists(st.sampled_from(["2", "a b", "it's", "\\"]), max_size=2))
def test_flags_are_edited_as_on_their_own(text, values):
    if (before := parses(text)) is not None:
        after = envfile.parse(envfile.edit_flags(text, "A", {"a": values}, "env"), "env")
        assert after.pop("A", "") == flags.edit(before.pop("A", ""), {"a": values})
        assert after == before

import contextlib
import json
import sys
import time
from urllib.parse import quote

import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._formats import document
from hypothesis import given, settings
from hypothesis import strategies as st

DATA = {"kind": "KubeletConfiguration", "evictionHard": {"nodefs.available": "10%"}, "maxPods": 110}
YAML = "# für\nkind: KubeletConfiguration # why\nevictionHard:\n  nodefs.available: 10%\nmaxPods: 110\n"
JSON = json.dumps(DATA, indent="\t") + "\n"
FORMS = {
    "plain": YAML,
    "windows": "\ufeff" + YAML.replace("\n", "\r\n"),
    "markers": f"---\n{YAML}...\n",
    "second document": f"{YAML}---\nother: 1\n",
    "no final newline": YAML.rstrip(),
    "indented": "".join(f"  {line}\n" for line in YAML.splitlines()),
    "flow": '{kind: KubeletConfiguration, evictionHard: {nodefs.available: 10%}, "maxPods": 110}\n',
    "json with tabs": JSON,
    "json from windows": "\ufeff" + JSON.replace("\n", "\r\n"),
    "json on one line": json.dumps(DATA, separators=(",", ":")),
    "json under a comment": f"# c\n{JSON}",
    "wrapped json": f"data:text/plain,{JSON}",
    "wrapped yaml": f"data:text/plain,{YAML}",
    "encoded json": f"data:text/plain,{quote(JSON)}\n",
    "encoded yaml": f"data:,{quote(YAML)}",
}
KEYS = st.sampled_from(["a", "b", "c", "on", "x y"])
SCALARS = st.booleans() | st.integers(-5, 5) | st.sampled_from(["", "0,1", "2", "1Gi", "no", "a: #b", "é\n'\"\\"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=5)
WRITERS = [
    yaml.safe_dump,
    lambda data: yaml.safe_dump(data, default_flow_style=None, indent=4).replace("\n", "\r\n"),
    lambda data: yaml.safe_dump(data, default_flow_style=True, width=20),
    json.dumps,
    lambda data: json.dumps(data, indent="\t"),
]


def parse(text):
    return document.parse(text, "config")


def edit(text, changes):
    return document.edit(text, {tuple(keys.split("/")): value for keys, value in changes.items()}, "config")


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_is_read_edited_and_put_back(text):
    assert parse(text) == DATA
    edited = edit(text, {"cpus": "0,1", "systemReserved/cpu": "2", "maxPods": 50})
    assert parse(edited) == {**DATA, "cpus": "0,1", "systemReserved": {"cpu": "2"}, "maxPods": 50}
    assert edit(edited, {"cpus": None, "systemReserved/cpu": None, "maxPods": 110}) == text


@pytest.mark.parametrize("text", ["", "\n", "# nothing", "# nothing\n", "---\n", "---", "{}"])
def test_an_empty_document_is_an_empty_map(text):
    assert parse(text) == {}
    assert parse(edit(text, {"a/b": "1"})) == {"a": {"b": "1"}}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("y", True), ("Off", False), ("oFF", "oFF"), ("~", None), ("'no'", "no"), ("!!str 1", "1")],
        *[("0,1", "0,1"), ("0-1", "0-1"), ("010", 8), ("0x10", 16), ("1_000", 1000), ("1e3", 1000), ("1.5", 1.5)],
        *[("1:30", "1:30"), ("2026-01-02", "2026-01-02"), ("=", "="), ("\tb\t", "b"), ("1\na: 2", 2)],
        ("{1: x, on: z}", {"1": "x", "true": "z"}),
        ("{<<: [{b: 1}, {b: 2, c: 2}], c: 3}", {"b": 1, "c": 3}),
    ],
)
def test_yaml_means_what_it_does_to_the_kubelet(written, value):
    assert repr(parse(f"a: {written}\n")) == repr({"a": value})


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("a: 1  # why\n", {"a": "2"}, 'a: "2"  # why\n'),
        ("a: 'x'\nb: \"x\"\n", {"a": "static", "b": "none"}, "a: static\nb: none\n"),
        ("a:\nb: 1\n", {"a": False, "b": True}, "a: false\nb: true\n"),
        ("a: {}  # why\nb: 1\n", {"a/m": "1Gi"}, "a:\n  m: 1Gi  # why\nb: 1\n"),
        ("a:\n    b: 1\n\n# next\nc: 2\n", {"a/d": "on"}, 'a:\n    b: 1\n    d: "on"\n\n# next\nc: 2\n'),
        ("a:\n  b: 1 # why\n  c: 2\n", {"a": {"b": 1, "d": 3}}, "a:\n  b: 1 # why\n  d: 3\n"),
        ("a: |\n  text\n\n", {"b": 1}, "a: |\n  text\nb: 1\n\n"),
        ("a: 1\nb: 2\na: 3\n", {"a": 4}, "a: 1\nb: 2\na: 4\n"),
        ("a: 1\nb: 2\na: 3\n", {"a": None}, "b: 2\n"),
        ("a: 1\n", {"b/c": None, "a/d": None, "a": 1}, "a: 1\n"),
        ("a:\n  - 'x' # why\n  # and\n  - z\n", {"a": ["x", "v=1"]}, "a:\n  - 'x' # why\n  # and\n  - v=1\n"),
        ("a:\n- x # 1\n- w # 2\n- z # 3\n", {"a": ["x", "z"]}, "a:\n- x # 1\n- z # 3\n"),
        ("a: # why\r\n - x # 1\r\nb: 1", {"a": ["x", "z"]}, "a: # why\r\n - x # 1\r\n - z\r\nb: 1"),
        ("# c\na: [x]\n\n# d\nb: 'y'\n", {"a": ["x", "0,1"]}, "# c\na:\n- x\n- \"0,1\"\n\n# d\nb: 'y'\n"),
        ("{\n  a: 1, # why\n  b: 2\n}\n", {"b": None}, "{\n  a: 1 # why\n  \n}\n"),
        ('{"a": [1,  2.0], "b": 1, "c": 1}', {"b": None, "c": [1]}, '{"a": [1,  2.0], "c": [1]}'),
        ("a: &x {b: 1}\nc: *x\n", {"c/d": 2}, "a: &x {b: 1}\nc:\n  b: 1\n  d: 2\n"),
        ("", {"a": [{"n": 0, "l": {"m": "1Gi"}}]}, 'a:\n- "n": 0\n  l:\n    m: 1Gi\n'),
        ('{\n\t"a": 1\n}', {"b/c": "2"}, '{\n\t"a": 1,\n\t"b": {\n\t\t"c": "2"\n\t}\n}'),
    ],
)
def test_an_edit_keeps_the_rest(before, changes, after):
    assert edit(before, changes) == after


@pytest.mark.parametrize("changes", [{"a/b": 2}, {"a": None}, {"c/b": None}])
def test_an_edit_that_would_reach_other_keys_is_refused(changes):
    with pytest.raises(Refusal, match="config cannot be edited safely"):
        edit("a: &x\n  b: 1\nc:\n  <<: *x\n  d: 1\n", changes)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a: 1\n\tb: 2\n", 2),
        ("a: 1\r\nb: 'x\r\nc: 2\r\n", 2),
        ("a: 1\nb\nc: 2\n", 2),
        ('{\n"a": 1\n"b": 2}', 3),
        ('{"a": 1}\n{"b": 2}', 2),
        ("# c\n- a\n", 2),
        ("a: 1\nb: {{ cpus }}\n", 2),
        ("a: 1\nb: &x [*x]\n", 2),
        ("a: 1\n# \udce9\n", 2),
        ("# éé\nb: \x1b\n", 2),
    ],
)
def test_what_cannot_be_parsed_is_named_with_its_line(text, line):
    with pytest.raises(Refusal, match=f"config, line {line}, cannot be parsed"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "fix"),
    [("a:\n\tb: 1\n", "not tabs"), ("```yaml\na: 1\n```\n", "Markdown fence"), ("a:\xa01\nb: 2\n", "no-break space")],
)
def test_slips_that_are_hard_to_see_are_named(text, fix):
    with pytest.raises(Refusal, match=fix):
        parse(text)


BOMBS = {
    "flow nesting": "a: " + "[" * 500_000,
    "block nesting": "a:\n" + "- " * 400_000,
    "json nesting": '{"a":' * 100_000,
    "mild json nesting": '{"a":' * 70 + "1" + "}" * 70,
    "aliases": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
    "nesting by alias": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
    "long aliases": f"a: &a {'x' * 500_000}\nb: [{'*a,' * 40_000}]",
    "size": "a: " + "x" * (2 << 20),
}


@pytest.mark.parametrize("text", BOMBS.values(), ids=BOMBS)
def test_bombs_are_refused_quickly(text):
    start = time.process_time()
    with pytest.raises(Refusal, match=r"config.*( over |nesting depth)"):
        parse(text)
    assert time.process_time() - start < 2


def test_json_needs_no_pyyaml(monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert parse(edit(JSON, {"a": 1})) == {**DATA, "a": 1}
    with pytest.raises(Refusal, match="line 2"):
        parse('{"a": 1\n"b": 2}')
    with pytest.raises(document.MissingYaml):
        parse(YAML)


def test_pyyaml_without_libyaml_will_do(monkeypatch):
    monkeypatch.delattr(yaml, "CBaseLoader", raising=False)
    assert edit(YAML, {"maxPods": 5}) == YAML.replace("110", "5")


@settings(max_examples=200)
@given(st.dictionaries(KEYS, VALUES), st.sampled_from(WRITERS), st.dictionaries(KEYS, st.none() | VALUES))
def test_edits_read_back_in_another_parser(data, write, changes):
    text = write(data)
    assert parse(text) == data
    edited = edit(text, changes)
    expected = {key: value for key, value in {**data, **changes}.items() if value is not None}
    assert (yaml.safe_load(edited.replace("\t", " ")) or {}) == expected


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"ab:{}[],\"'#|?!%\t\n\r ", ": ", "- ", "a: ", "&x ", "*x", "<<", "---"])).map("".join)
)
def test_any_text_is_edited_or_refused(text):
    with contextlib.suppress(Refusal):
        assert parse(edit(text, {"a/b": [1], "b": None}))["a"]["b"] == [1]

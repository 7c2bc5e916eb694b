import contextlib

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods.patterns import (
    matches,
    read_pattern_map,
    read_patterns,
)
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("pattern", "title", "expected"),
    [
        ("kube-system", "kube-system/etcd-edge-17.example.org", True),
        ("kube-system", "kube-system-2/etcd", False),
        ("kube-system", "shop/kube-system", False),
        ("calico-*", "calico-system/typha", True),
        ("ran/du-*", "ran/du-0", True),
        ("ran/du-*", "ran/cu-0", False),
        ("ran*0", "ran/du-0", False),
        ("*/du-[0-3]", "any/du-3", True),
        ("*/du-[!0-3]", "any/du-3", False),
        ("*", "/0123abcd", False),
    ],
)
def test_a_pattern_matches_the_namespace_and_the_name_apart(pattern, title, expected):
    assert read_patterns(pattern, "pods") == (pattern,)
    assert matches(pattern, *title.split("/")) is expected


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("a/b/c", "more than one slash"),
        ("ran/", "a part of it is empty"),
        ("/du", "a part of it is empty"),
        ("app=du", "not selected by label"),
        ("Kube-System", "lower case"),
        ("kube_system", 'it has "_"'),
        ("du-[0-3", 'it has "["'),
        ("^ran", 'it has "^"'),
        ("calico-.*", "not a regular expression"),
        ("ran/du-[9-0]", "runs backward"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause_and_an_example(pattern, cause):
    with pytest.raises(Refusal) as refusal:
        read_patterns(["kube-system", pattern], "coresplit_platform_pods")
    assert str(refusal.value).startswith(f'coresplit_platform_pods "{pattern}" is not a pod pattern')
    assert cause in str(refusal.value)
    assert '"ran/du-*"' in str(refusal.value)


def test_an_ini_inventorys_text_is_a_list():
    assert read_patterns("kube-system, calico-*", "pods") == ("kube-system", "calico-*")


@pytest.mark.parametrize(
    ("value", "cause"),
    [(["ran"], "not a map"), ({"ran": ""}, "is empty"), ({"": 6}, "not a pod pattern"), ({"a": 6, "a ": 7}, "twice")],
)
def test_a_bad_map_is_refused(value, cause):
    with pytest.raises(Refusal, match=cause):
        read_pattern_map(value, "pools")


@given(st.text("az09-.*?[]!/", max_size=12))
def test_whatever_is_accepted_can_be_matched(text):
    with contextlib.suppress(Refusal):
        for pattern in read_patterns(text, "pods"):
            assert not matches(pattern, "", "a")
            assert matches(pattern, "a", "0") in (True, False)

import re
import sys

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine.audit import finding_ids
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.verdict import read_rules
from hypothesis import given
from hypothesis import strategies as st
from support.reports import documented, finding, report

IDS = finding_ids()
HOST = report(findings=[finding("split-core", "warning")])


def fails(expression):
    return read_rules((), expression, IDS).fails(HOST)


def test_ids_are_read_in_any_case():
    assert read_rules(["Split_Core"], None, IDS).ignored == {"split-core"}


@pytest.mark.parametrize(("word", "fix"), [("split-cores", 'Did you mean "split-core"?'), ("zzz", "Give any of: ")])
def test_an_unknown_id_is_refused(word, fix):
    with pytest.raises(Refusal, match=re.escape(f'"{word}", which is not the id of a finding. {fix}')):
        read_rules([word], None, IDS)


@pytest.mark.parametrize(
    ("expression", "outcome"),
    [
        ("findings[?severity == 'warning']", True),
        ("findings[?severity == 'info']", False),
        ("length(unchecked)", False),
        ("allocatable.planned.cpu < `7`", True),
        ("{first: findings[:1]}.first", True),
        ('declaration.platform.value."0"', False),
    ],
)
def test_expressions(expression, outcome):
    assert fails(expression) is outcome


def test_the_documented_expressions():
    expressions = [block["coresplit_fail_when"] for block in documented() if "coresplit_fail_when" in block]
    assert list(map(fails, expressions)) == [True, False, True]


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("allocatable.current.cpu < 4", "is not valid JMESPath at character 27. Write text as 'warning' and numbers"),
        ("finding", 'reads "finding", which is not a field of a host\'s report. Did you mean "findings"?'),
        ('findings[?severity == "error"]', 'reads "error", which is not a field of a host\'s report. Write text as'),
        ("size(findings)", "cannot be evaluated on this host: Unknown function: size()"),
        ("length(host.kubelet)", "cannot be evaluated on this host: In function length()"),
        ("(" * 1999, "is not valid JMESPath"),
        ("name" * 501, "is too long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_expression_is_refused(expression, problem):
    with pytest.raises(Refusal, match=f"^coresplit_fail_when .* {re.escape(problem)}"):
        fails(expression)


def test_jmespath_is_needed_only_for_an_expression(monkeypatch):
    monkeypatch.setitem(sys.modules, "jmespath", None)
    assert not fails(None)
    with pytest.raises(Refusal, match="pip install jmespath"):
        fails("findings")


@pytest.mark.filterwarnings("ignore:deprecated string literal")
@given(st.lists(st.sampled_from(["findings", "name", "length", "`1`", "'a'", "==", "||", *'[]?.*(){}:,<&!@0|"`'])))
def test_no_exception_but_our_own(tokens):
    try:
        outcome = fails("".join(tokens))
    except Refusal:
        return
    assert outcome in (True, False)

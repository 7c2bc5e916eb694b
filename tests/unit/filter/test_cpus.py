from pathlib import Path

import jinja2
import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.coresplit.aio.plugins.filter import cpus

FILTERS = cpus.FilterModule().filters()


@pytest.mark.parametrize("name", FILTERS)
def test_the_documented_examples_hold(name):
    environment = jinja2.Environment()
    environment.filters.update({f"coresplit.aio.{key}": function for key, function in FILTERS.items()})
    environment.filters["difference"] = lambda these, those: list(set(these) - set(those))
    examples = yaml.safe_load(Path(cpus.__file__).with_name(f"{name}.yml").read_text())["EXAMPLES"]
    for task in yaml.safe_load(examples):
        assert environment.compile_expression(task["ansible.builtin.assert"]["that"])(), task["name"]


@pytest.mark.parametrize("value", [[0, 1], "0, 1", "0 1", "0\u20131\n", ["1", 0, 1]])
def test_input_is_read_as_variables_are(value):
    assert [function(value) for function in FILTERS.values()] == ["0-1", [0, 1], "3"]


def test_no_cpus():
    assert [function("") for function in FILTERS.values()] == ["", [], "0"]


def test_bad_input_names_the_filter_and_the_fix():
    with pytest.raises(AnsibleFilterError, match=r'^The input of cpumask "3-1" .* Use "1-3"'):
        cpus.cpumask("3-1")


def test_an_undefined_variable_stays_undefined():
    with pytest.raises(jinja2.UndefinedError, match="'platform' is undefined"):
        cpus.cpulist(jinja2.StrictUndefined(name="platform"))

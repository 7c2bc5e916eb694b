import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml
from ansible.errors import AnsibleError
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.plugin_utils._variables import NAMES, OPTIONS, Variables, read_variables
from support.fleets import CHECKOUT

AS_IS = SimpleNamespace(template=lambda value: value)


def read(**given):
    return read_variables({"other": 1, **{f"coresplit_{name}": value for name, value in given.items()}}, AS_IS)


def test_null_is_unset():
    found = replace(read_variables(dict.fromkeys(NAMES), AS_IS), warnings=())
    assert found == Variables({}, allow=("kubelet_restart",), hosts="coresplit")


def test_a_policy_that_an_ini_inventory_made_null_is_not_dropped_in_silence():
    (warning,) = read(cpu_manager_policy=None, platform_cores=None).warnings
    assert warning.startswith("coresplit_cpu_manager_policy is null")


@pytest.mark.parametrize(
    "name", ["CORESPLIT_PLATFORM_MEMORY", "Coresplit_platform_memory", "coresplit_platfrom_memory"]
)
def test_a_near_miss_is_an_error(name):
    with pytest.raises(Refusal, match=f"^{name} is not a variable .* Did you mean coresplit_platform_memory"):
        read_variables({name: "1Gi"}, AS_IS)


@pytest.mark.parametrize("given", [{"result": 1}, {"ticket": "CHG-7"}, {"report": {"changed": False}}])
def test_an_unrelated_name_is_a_warning_with_no_suggestion(given):
    assert read(**given).warnings == (
        f"coresplit_{next(iter(given))} is not a variable of coresplit.aio, and has no effect on it.",
    )


def test_the_declaration_becomes_plain_options():
    assert read(platform_cpus=[0, 1], platform_memory={0: "1.5Gi"}, cfs_quota=False, manage=[]).options == {
        "platform_cpus": "0-1",
        "platform_memory": {"0": "1536Mi"},
        "cfs_quota": "disabled",
        "manage": [],
    }


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("allow", "Pod-Disruption, kubelet_restart", ("kubelet_restart", "pod_disruption")),
        ("allow", [], ()),
        ("site", 17, "17"),
        ("site", "", None),
        ("hosts", ["a", "b"], "a,b"),
        ("root", "/", None),
        ("root", "/srv/../capture/", "/capture"),
        ("reset_to", "Previous", "previous"),
        ("max_failed_sites", "0", 0),
        ("sample_seconds", 0, 0),
        ("wave_sizes", [1, "10 %", "100%"], ("1", "10%", "100%")),
        ("wave_sizes", "2, 2,50%", ("2", "2", "50%")),
        ("output", "Brief", "brief"),
        ("ignore_findings", "split-core pods-throttled", ("split-core", "pods-throttled")),
    ],
)
def test_values_as_people_write_them(name, given, value):
    assert getattr(read(**{name: given}), name) == value


@pytest.mark.parametrize(
    ("name", "given"),
    [("allow", True), ("site", ["a"]), ("hosts", ""), ("hosts", []), ("root", ""), ("max_failed_sites", -1)]
    + [("wave_sizes", sizes) for sizes in ([], [0], [1.5], "101%", [True], {1: 2})],
)
def test_bad_values_are_refused_by_name(name, given):
    with pytest.raises(Refusal, match=f"^coresplit_{name} "):
        read(**{name: given})


def test_every_fault_is_reported_at_once():
    with pytest.raises(Refusal) as refusal:
        read(platform_core=2, policy="static", allow="all", platform_memory=16500)
    typo, short, consent, memory = str(refusal.value).splitlines()
    assert typo.endswith("Did you mean coresplit_platform_cores?")
    assert short.endswith("Did you mean coresplit_cpu_manager_policy?")
    assert consent.startswith('coresplit_allow "all"')
    assert memory.endswith('Did you mean "16500Mi"?')


def test_a_broken_template_names_its_variable():
    def template(_value):
        raise AnsibleError("'edge' is undefined")

    with pytest.raises(Refusal, match="coresplit_site cannot be worked out: 'edge' is undefined"):
        read_variables({"coresplit_site": "{{ edge }}"}, SimpleNamespace(template=template))


def test_the_docs_list_every_variable():
    assert set(re.findall(r"coresplit_\w+", (CHECKOUT / "docs/variables.md").read_text())) == set(NAMES)


@pytest.mark.parametrize("page", ["variables.md", "day-2.md"])
def test_the_documented_examples_are_valid(page):
    blocks = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S))
    assert [read_variables(block, AS_IS) for block in blocks if isinstance(block, dict)]


def test_the_roles_specify_real_variables():
    def options(role):
        specs = yaml.safe_load((CHECKOUT / f"roles/{role}/meta/argument_specs.yml").read_text())
        return set(specs["argument_specs"]["main"]["options"])

    assert {f"coresplit_{name}" for name in OPTIONS} <= options("converge") & options("audit")
    assert options("converge") | options("reset") <= set(NAMES)

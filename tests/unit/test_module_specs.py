"""The modules' argument specs, as Ansible applies them."""

from importlib import import_module

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from support.playbooks import CHECKOUT

MODULES = sorted(path.stem for path in (CHECKOUT / "plugins/modules").glob("*.py"))


class Built(Exception):
    pass


@pytest.fixture
def load(monkeypatch):
    def stop(argument_spec, **_options):
        raise Built(argument_spec)

    def module_and_spec(name):
        module = import_module(f"ansible_collections.coresplit.aio.plugins.modules.{name}")
        monkeypatch.setattr(module, "AnsibleModule", stop)
        with pytest.raises(Built) as built:
            module.main()
        return module, built.value.args[0]

    return module_and_spec


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("cpu_split_info", {"cpu_manager_policy": "Static", "topology_manager_policy": "Single_NUMA_Node"}),
        ("cpu_split_info", {"cfs_quota": False, "pod_placement": None, "manage": "Pods irqs,quota", "watch": "YES"}),
        ("cpu_split_info", {"platform_cpus": [0, 1], "kubelet_timeout": "2", "boot_isolation": [], "manage": None}),
        ("kubelet_reserved", {"memory_manager_policy": "Static", "allow": "Kubelet-Restart pod_move"}),
        ("cfs_quota", {"qos_classes": ["burstable"], "allow": None}),
    ],
)
def test_every_documented_spelling_passes(load, name, arguments):
    assert ArgumentSpecValidator(load(name)[1]).validate(arguments).error_messages == []


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("cpu_split_info", {"cpu_manager_policy": "dynamic"}, "must be one of: none, static"),
        ("cpu_split_state", {"allow": ["everything"]}, "one or more of: kubelet_restart, pod_move"),
        ("cgroup_cpuset", {"cgroups": [{"holds": "pods", "cpus": 0}]}, "cgroups.holds. Supported parameters"),
    ],
)
def test_ansible_refuses_any_other_value(load, name, arguments, message):
    assert message in ArgumentSpecValidator(load(name)[1]).validate(arguments).error_messages[0]


@pytest.mark.parametrize("name", MODULES)
def test_the_docs_have_the_specs_choices_and_the_examples_pass_it(load, name):
    module, spec = load(name)
    for option, documented in yaml.safe_load(module.DOCUMENTATION)["options"].items():
        assert documented.get("choices") == spec[option].get("choices"), option
    for arguments in filter(None, (task.get(f"coresplit.aio.{name}") for task in yaml.safe_load(module.EXAMPLES))):
        assert ArgumentSpecValidator(spec).validate(arguments).error_messages == []

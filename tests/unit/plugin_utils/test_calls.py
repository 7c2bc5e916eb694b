"""A role's task names its module's options one by one, so it must name all that a plan can give."""

import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.plugin_utils._calls import by_role, module_calls
from support.cases import audit
from support.playbooks import CHECKOUT

FLOATING, POOLS = CHECKOUT / "tests/preview/controller-0.tar.gz", CHECKOUT / "tests/released/1.1.0/capture.tar.gz"
STATIC = {
    "cpu_manager_policy": "static",
    "cpu_manager_policy_options": {"full-pcpus-only": True},
    "topology_manager_policy": "best-effort",
    "memory_manager_policy": "none",
    "cfs_quota": "exclusive_exempt",
    "kubelet_timeout": 60,
}


@pytest.mark.parametrize(
    ("capture", "options"),
    [
        (FLOATING, {"platform_cores": 1, "vswitch_cores": 1, "cfs_quota": "disabled"}),
        (FLOATING, {"platform_cores": 1, **STATIC}),
        (POOLS, {"platform_cores": 2, "isolated_cores": 1}),
        (POOLS, {"manage": ["kubelet"]}),
    ],
)
def test_each_planned_argument_reaches_its_module(capture, options):
    calls = module_calls(audit(capture, **options)["steps"], undo=False)

    passed = []
    for include in by_role(calls):
        path = CHECKOUT / "roles" / include.role.rpartition(".")[2] / f"tasks/{include.tasks}.yml"
        for task in yaml.safe_load(path.read_text()):
            module = next(key for key in task if key.startswith("coresplit.aio."))
            for stage, args in include.arguments.items():
                if names := {name for name in args if stage in task[module].get(name, "")}:
                    passed.append((module.rpartition(".")[2], names))

    assert calls
    assert passed == [(call.module, set(call.args)) for call in calls]

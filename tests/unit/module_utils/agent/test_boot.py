import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent import main
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import audit
from support.kernels import Kernel


@pytest.fixture
def kernel(tree):
    tree.cpus().memory().cgroup("/init.scope").process(1, "systemd", "0-7", "/init.scope")
    return Kernel(tree)


def call(operation, kernel, check_mode=False, **params):
    session = Session(kernel, check_mode=check_mode)
    try:
        return {**operation.run(session, params), "changed": bool(session.changes)}
    finally:
        session.unlock()


def test_the_recorded_split_is_applied_and_reset_takes_it_away(kernel):
    call(state, kernel, declaration={"platform_cores": 2})

    assert main.run(kernel, ["daemons"]) == 0
    assert kernel.cpus("/init.scope") == "0-3"

    assert call(reset, kernel)["changed"]
    assert kernel.cpus("/init.scope") == "0-7"
    assert not kernel.exists(record.FOLDER)
    assert not call(reset, kernel)["changed"]


def test_nothing_is_confined_once_the_cpus_have_changed(kernel, tree, capsys):
    call(state, kernel, declaration={})
    before = tree.write("/sys/devices/system/cpu/online", "0-5\n").snapshot()

    assert main.run(kernel) == 0
    assert 'online CPUs changed from "0-7" to "0-5"' in "".join(capsys.readouterr())
    assert tree.snapshot() == before


def test_the_record_keeps_the_declaration_before_the_last(kernel):
    changed = [call(state, kernel, declaration={"platform_cores": cores})["changed"] for cores in (1, 2, 2)]
    assert changed == [True, True, False]
    assert call(reset, kernel, check_mode=True)["previous"]["platform_cpus"] == "0-1"


def test_a_label_that_the_node_has_taken_over_leaves_the_record(kernel):
    call(state, kernel, declaration={"labels": {"openstack-compute-node": "disabled"}})
    recorded = call(state, kernel, declaration={"platform_cpus": "0-1"}, layout={"pods": "0-1"})
    assert "labels" not in recorded["declaration"]
    assert recorded["layout"]["pods"] == "0-1"


def test_an_unknown_key_is_refused(kernel):
    with pytest.raises(Refusal, match='unknown key "platform_core"'):
        call(state, kernel, declaration={"platform_core": 1})


def test_a_narrow_run_keeps_the_rest_of_the_record_and_of_the_boot_services_job(kernel):
    call(state, kernel, declaration={"platform_cpus": "0-1", "cfs_quota": "disabled"})
    (step,) = (
        step
        for step in audit(kernel.root, only=["irqs"], platform_cpus="0-3", cfs_quota="enabled")["steps"]
        if step["stage"] == "state"
    )
    call(state, kernel, **step["args"])

    saved = record.load(kernel)
    assert saved.applied.options["cfs_quota"] == "disabled"
    assert {area: saved.kept[area].layout["platform"] for area in ("daemons", "irqs")} == {
        "daemons": "0-1",
        "irqs": "0-3",
    }
    assert main.run(kernel, ["daemons"]) == 0
    assert kernel.cpus("/init.scope") == "0-1"


def test_a_fault_in_one_area_fails_the_unit_and_the_later_areas_are_still_applied(kernel, tree, capsys):
    call(state, kernel, declaration={"platform_cpus": "0-1"})
    tree.write("/proc/irq/default_smp_affinity", "ff\n")

    def refuse(command):
        raise Failure("systemd does not answer.")

    kernel.respond = refuse

    assert main.run(kernel, ["daemons", "irqs"]) == 1
    assert "systemd does not answer" in "".join(capsys.readouterr())
    assert int(tree.read("/proc/irq/default_smp_affinity"), 16) == 0b11

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils import _boot
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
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

    assert _boot.run(kernel, ["daemons"]) == 0
    assert kernel.cpus("/init.scope") == "0-3"

    assert call(reset, kernel)["changed"]
    assert kernel.cpus("/init.scope") == "0-7"
    assert not kernel.exists(record.FOLDER)
    assert not call(reset, kernel)["changed"]


def test_nothing_is_confined_once_the_cpus_have_changed(kernel, tree, capsys):
    call(state, kernel, declaration={})
    before = tree.write("/sys/devices/system/cpu/online", "0-5\n").snapshot()

    assert _boot.run(kernel) == 0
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

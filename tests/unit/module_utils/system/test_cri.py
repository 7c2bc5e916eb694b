import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._system import cri
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from support.daemons import Runtime, serving

LIFT = cri.Resources(quota_us=-1)


@pytest.fixture
def socket(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cri") / "s")


def test_only_what_is_asked_is_sent(socket):
    updates = {
        "a": LIFT,
        "b": cri.Resources(quota_us=20000, period_us=100000),
        "c": cri.Resources(cpus=CpuSet([0, 1, 4]), mems=CpuSet([0])),
    }
    with serving(Runtime(socket)) as runtime:
        cri.update_containers(Machine(), socket, updates)
    assert runtime.calls == [("a", {2: -1}), ("b", {1: 100000, 2: 20000}), ("c", {6: b"0-1,4", 7: b"0"})]


def test_calls_overlap_on_one_connection_within_its_window(socket):
    updates = {f"{number:064}": cri.Resources(cpus=CpuSet(range(0, 512, 2))) for number in range(160)}
    with serving(Runtime(socket, gather=2)) as runtime:
        cri.update_containers(Machine(), socket, updates)
    assert (len(runtime.calls), runtime.connections, runtime.pongs) == (160, 1, [b"12345678"])


def test_an_old_runtime_is_asked_in_its_own_version(socket):
    with serving(Runtime(socket, version="v1alpha2")) as runtime:
        cri.update_containers(Machine(), socket, {"a": LIFT})
    assert runtime.calls == [("a", {2: -1})]


def test_a_runtime_without_cri_is_a_failure(socket):
    with serving(Runtime(socket, version="v9")), pytest.raises(Failure, match="unknown service"):
        cri.update_containers(Machine(), socket, {"a": LIFT})


@pytest.mark.parametrize(("status", "reason"), [((2, "runc: 100%25 wrong"), "runc: 100% wrong"), ("reset", "reset")])
def test_a_refusal_is_quoted_and_ended_containers_are_not_counted(socket, status, reason):
    answers = {"bad": status, "gone": (5, ""), "going": (2, 'container "x" is in removing state'), "good": None}
    runtime = Runtime(socket, lambda container, _: answers[container], gather=4)
    with serving(runtime), pytest.raises(Failure, match=rf"refused 1 of 4 updates \(bad: .*{reason}"):
        cri.update_containers(Machine(), socket, dict.fromkeys(answers, LIFT))


def test_a_stopped_runtime_is_a_failure(socket):
    with pytest.raises(Failure, match="did not answer"):
        cri.update_containers(Machine(), socket, {"a": LIFT})


def test_a_copy_of_a_host_opens_no_socket(tree, socket):
    with serving(Runtime(socket)) as runtime, pytest.raises(Failure, match="copy of a host"):
        cri.update_containers(tree.machine(), socket, {"a": LIFT})
    assert runtime.connections == 0


@pytest.mark.parametrize(
    ("endpoint", "found"),
    [
        (None, "/run/crio/crio.sock"),
        ("unix:///run/containerd/containerd.sock", "/run/containerd/containerd.sock"),
        ("unix:///run/stopped.sock", None),
    ],
)
def test_the_kubelets_own_runtime_is_chosen(tree, endpoint, found):
    tree.write("/run/crio/crio.sock").write("/run/containerd/containerd.sock")
    assert cri.find_socket(tree.machine(), endpoint) == found


@pytest.mark.parametrize(
    "words",
    [
        "container ab12 is not running or created state: stopped",
        "container is not created or running",
        "container with ID starting with ab12 not found: ID does not exist",
        "specified container not found: ab12",
        "the container `ab12` is not running",
        "container `ab12` does not exist: open `/run/crun/ab12/status`",
    ],
)
def test_each_runtimes_words_for_an_ended_container(socket, words):
    with serving(Runtime(socket, lambda *_: (2, words))) as runtime:
        cri.update_containers(Machine(), socket, {"ab12": LIFT})
    assert len(runtime.calls) == 1

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quota import module as quota
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import CPUSET, FILE, QUOTA, Change
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import gpus
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import audit, capture, kubeadm
from support.pods import PodTree

HOOKED = "901 880 0:5 /nvidia0 /dev/nvidia0 ro,nosuid,noexec,relatime - devtmpfs udev rw\n"
THROUGH_CDI = "902 880 8:1 /usr/bin/nvidia-smi /usr/bin/nvidia-smi ro,nosuid - ext4 /dev/sda1 rw\n"
STRICT = "DevicePolicy=strict\nDeviceAllow=\nDeviceAllow=/dev/char/1:3 rwm\nDeviceAllow=char-* m\n"


def container(tree, pid, cgroup, mounts=HOOKED):
    tree.process(pid, "python", "0-7", cgroup).write(f"/proc/{pid}/mountinfo", mounts)


@pytest.fixture
def pods(tree):
    return PodTree(tree.cpus().memory().write("/proc/driver/nvidia/version"))


@pytest.fixture
def scope(tree, pods):
    cgroup = pods.add("train", "ml", containers={"app": {"quota": 50000}}).cgroups["app"]
    container(tree, 4700, cgroup)
    return cgroup


@pytest.mark.parametrize(
    ("unit", "linked", "at_risk"),
    [
        (STRICT, False, True),
        (STRICT, True, True),  # The links came after the container, or the runtime was never told of the devices.
        (f"{STRICT}DeviceAllow=/dev/char/195:0 rw\n", True, False),
        (f"{STRICT}DeviceAllow=char-195 rw\n", False, False),
        (f"DeviceAllow=/dev/char/195:0 rw\n{STRICT}", True, True),
        ("DevicePolicy=auto\n", False, False),  # Privileged.
        (None, False, True),
        (None, True, False),
    ],
)
def test_what_systemd_knows_of_the_devices_decides(tree, scope, unit, linked, at_risk):
    if unit:
        tree.write(f"/run/systemd/transient/{scope.rpartition('/')[2]}", f"[Scope]\n{unit}")
    if linked:
        tree.write("/dev/char/1:3").path("/dev/char/195:255").symlink_to("../nvidiactl")
    assert gpus.at_risk(tree.machine()) == [scope] * at_risk


@pytest.mark.parametrize(
    ("cgroup", "mounts", "found"),
    [
        ("/system.slice/docker-1f.scope", HOOKED, ["/system.slice/docker-1f.scope"]),
        ("/machine.slice/libpod-1f.scope/container", HOOKED, ["/machine.slice/libpod-1f.scope"]),
        ("/system.slice/docker-1f.scope", THROUGH_CDI, []),
        ("/kubepods/burstable/pod1/1f", HOOKED, []),
        ("/user.slice/user-1000.slice/session-1.scope", HOOKED, []),
    ],
)
def test_only_the_hooks_containers_in_systemds_scopes(tree, pods, cgroup, mounts, found):
    container(tree, 4700, cgroup, mounts)
    assert gpus.at_risk(tree.machine()) == found


def test_a_reload_or_its_own_update_costs_a_container_its_gpus(tree, scope):
    def loses(kind, target):
        return gpus.lost_by(tree.machine(), [Change(kind, target, None, "1")]) == [scope]

    assert loses(FILE, "/etc/systemd/system/system.slice.d/zz-coresplit-cpus.conf")
    assert loses(QUOTA, scope)
    assert loses(CPUSET, f"{scope}/container")
    assert not loses(QUOTA, scope.rpartition("/")[0])
    assert not loses(CPUSET, "/init.scope")
    assert not loses(FILE, "/etc/default/irqbalance")


def test_the_plan_names_the_pod_and_asks_from_a_capture_too(tree, scope, tmp_path_factory):
    kubeadm(tree, "")
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    archive.write_bytes(capture(tree.root))
    for root in (tree.root, archive):
        steps = {step["stage"]: step for step in audit(root, platform_cpus="0-1", cfs_quota="disabled")["steps"]}
        for stage in ("kubelet", "lift"):
            assert "pod_disruption" in steps[stage]["needs"]
            assert ("train", "may fail") in [(pod["name"], pod["reason"]) for pod in steps[stage]["affected_pods"]]


def test_with_no_consent_nothing_is_written(tree, scope):
    before, session = tree.snapshot(), Session(tree.machine())
    session.may_fail_pods = False
    with pytest.raises(Refusal, match=r"NVIDIA's hook: ml/train\. To go ahead, allow pod_disruption"):
        quota.run(session, {"all": True})
    assert tree.snapshot() == before


def test_the_boot_service_lifts_every_other_quota(tree, pods, scope):
    other = pods.add("web", containers={"app": {"quota": 50000}}).cgroups["app"]
    session = Session(tree.machine())
    session.may_fail_pods = False
    quota.run(session, {"all": True}, spare_gpus=True)
    session.unlock()
    assert (pods.quota(scope), pods.quota(other)) == (50000, None)

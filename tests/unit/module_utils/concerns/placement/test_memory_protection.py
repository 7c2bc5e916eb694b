"""coresplit_protect_platform_memory, from the plan to a reset."""

import gzip

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.boot import apply_recorded
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock
from support.cases import audit, capture, kubeadm, trapped_pods, unchecked_ids
from support.kernels import Kernel
from support.low_latency import call

MI, GI = 1 << 20, 1 << 30
ON = {"protect_platform_memory": True, "platform_memory": "1Gi", "manage": ["daemons"]}
FINDING = "platform-memory-unprotected"
DROP_INS = "/etc/systemd/system/system.slice.d"
THEIRS = "/etc/systemd/system.control/system.slice.d/50-MemoryMin.conf"
MOUNTS = "//nas/share /mnt cifs rw,password=hunter2 0 0\ncgroup2 /sys/fs/cgroup cgroup2 rw,nsdelegate{} 0 0\n"


def add_unit(tree, pid, cgroup):
    for path in (cgroup.rpartition("/")[0], cgroup):
        tree.cgroup(path, {"cpuset.cpus": "0-1", "cpuset.mems": "", "memory.min": 0})
    tree.process(pid, "daemon", "0-1", cgroup)


@pytest.fixture
def host(tree):
    tree.cpus().memory().write("/proc/mounts", MOUNTS.format(",memory_recursiveprot"))
    add_unit(tree, 300, "/system.slice/ssh.service")
    add_unit(tree, 301, "/user.slice/user@0.service")
    return tree


def step_of(root, **options):
    return next((step for step in audit(root, **options)["steps"] if step["stage"] == "protect-memory"), None)


def converge(tree, **options):
    for step in audit(tree.root, **options)["steps"]:
        if step["stage"] in ("protect-memory", "state"):
            call(state.run, Kernel(tree), step["args"])
    assert step_of(tree.root, **options) is None


def minimum(tree, cgroup="system.slice"):
    text = tree.read(f"/sys/fs/cgroup/{cgroup}/memory.min").strip()
    return text if text == "max" else int(text)


def our_files(tree):
    return {path: text.decode() for path, text in tree.snapshot().items() if path.endswith("coresplit-memory.conf")}


def test_nothing_is_protected_until_it_is_asked_for(host):
    assert step_of(host.root, platform_memory="1Gi") is None
    assert FINDING not in audit(host.root)["findings"]


def test_the_daemons_get_the_platform_memory_and_no_cap(host):
    assert audit(host.root, **ON)["findings"][FINDING]["evidence"] == [
        "system.slice has memory.min 0, and should have 1Gi"
    ]

    converge(host, **ON)

    assert (minimum(host), minimum(host, "user.slice")) == (GI, 0)
    assert [text.splitlines()[1:] for text in our_files(host).values()] == [["[Slice]", f"MemoryMin={GI}"]]
    assert FINDING not in audit(host.root)["findings"]


@pytest.mark.parametrize("only", [None, ["daemons"]])
@pytest.mark.parametrize(("memory", "amount"), [("2Gi", 2 * GI), ("500M", 499974144), ({0: "1Gi", 1: "2Gi"}, 3 * GI)])
def test_it_follows_the_platform_memory(host, memory, amount, only):
    converge(host, **ON)
    converge(host, platform_memory=memory, only=only)
    assert minimum(host) == amount


def test_slices_with_services_divide_it_even_while_a_service_is_stopped(host):
    add_unit(host, 302, "/runtime.slice/containerd.service")
    add_unit(host, 303, "/machine.slice/systemd-nspawn@box.service")
    converge(host, **ON)
    assert [minimum(host, f"{name}.slice") for name in ("system", "runtime", "machine")] == [GI // 2, GI // 2, 0]

    host.process(302, "daemon", "0-1", "/system.slice/ssh.service")
    assert step_of(host.root) is None


def test_the_boot_service_keeps_the_division_before_the_services_have_started(host):
    add_unit(host, 302, "/runtime.slice/containerd.service")
    host.write("/sys/fs/cgroup/runtime.slice/memory.min", GI)
    converge(host, **ON)
    host.process(302, "daemon", "0-1", "/system.slice/ssh.service")
    apply_recorded(Kernel(host), lock.stamp(host.machine()), ["daemons"])
    assert (minimum(host), minimum(host, "runtime.slice")) == (GI // 2, GI)


def test_protecting_more_than_the_kubelet_reserves_is_warned_of(host):
    kubeadm(host, "--system-reserved=memory=256Mi")
    assert "reserves only 256Mi" in step_of(host.root, **ON)["warnings"][0]
    assert step_of(host.root, **{**ON, "manage": ["daemons", "kubelet"]})["warnings"] == []


def test_turning_it_off_and_a_reset_both_leave_nothing(host):
    for end in (lambda: converge(host, protect_platform_memory=False), lambda: call(reset.run, Kernel(host), {})):
        converge(host, **ON)
        end()
        assert (minimum(host), our_files(host)) == (0, {})


def test_going_back_to_the_previous_declaration_turns_it_off(host):
    converge(host, manage=["daemons"])
    converge(host, **ON)
    assert call(reset.run, Kernel(host), {}, check=True)[0]["previous"]["protect_platform_memory"] is False


def test_the_boot_service_mends_a_value_that_was_lost(host):
    converge(host, **ON)
    host.write("/sys/fs/cgroup/system.slice/memory.min", "0\n")
    apply_recorded(Kernel(host), lock.stamp(host.machine()), ["daemons"])
    assert minimum(host) == GI


@pytest.mark.parametrize(
    ("setting", "in_force"), [("2G", 2 * GI), ("1.5G", 1536 * MI), ("25%", 4 * GI), ("infinity", "max"), (None, 2 * GI)]
)
def test_a_larger_protection_of_someone_elses_stays(host, setting, in_force):
    if setting:
        host.write(THEIRS, f"[Slice]\r\nMemoryMin={setting}\r\n")
    host.write("/sys/fs/cgroup/system.slice/memory.min", f"{in_force}\n")
    assert step_of(host.root, **ON) is None
    assert FINDING not in audit(host.root, **ON)["findings"]


def test_a_smaller_one_is_outranked_and_comes_back(host):
    host.write(THEIRS, "[Slice]\nMemoryMin=256M\n").write("/sys/fs/cgroup/system.slice/memory.min", 256 * MI)
    converge(host, **ON)
    assert (minimum(host), list(our_files(host))) == (GI, [f"{DROP_INS}/zz-coresplit-memory.conf"])

    converge(host, platform_memory="128Mi")
    assert (minimum(host), our_files(host)) == (256 * MI, {})


def test_a_larger_one_that_is_set_later_outranks_ours_and_outlasts_a_reset(host):
    converge(host, **ON)
    assert list(our_files(host)) == [f"{DROP_INS}/00-coresplit-memory.conf"]
    host.write(THEIRS, "[Slice]\nMemoryMin=2G\n").write("/sys/fs/cgroup/system.slice/memory.min", 2 * GI)
    call(reset.run, Kernel(host), {})
    assert (minimum(host), our_files(host)) == (2 * GI, {})


def test_without_recursive_protection_each_unit_gets_the_value_unless_it_has_its_own(host):
    add_unit(host, 302, "/system.slice/cache.service")
    host.write("/etc/systemd/system/cache.service", "[Service]\nMemoryMin=0\n")
    converge(host, **ON)
    host.write("/proc/mounts", MOUNTS.format(""))
    assert "memory_recursiveprot" in audit(host.root)["findings"][FINDING]["evidence"][0]

    converge(host)
    assert [minimum(host, f"system.slice/{name}.service") for name in ("ssh", "cache")] == [GI, 0]
    assert FINDING not in audit(host.root)["findings"]

    host.cgroup("/system.slice/tmp.mount", {"memory.min": GI})
    converge(host, protect_platform_memory=False)
    assert [minimum(host, f"system.slice/{unit}") for unit in ("ssh.service", "tmp.mount")] == [0, 0]


def test_that_is_refused_where_it_would_thin_out_someone_elses_protection(host):
    host.write("/proc/mounts", MOUNTS.format("")).write(THEIRS, "[Slice]\nMemoryMin=256M\n")
    with pytest.raises(Refusal, match=r"already has a MemoryMin.*remount,memory_recursiveprot"):
        audit(host.root, **ON)


def test_cgroup_v1_is_refused_by_a_plan_and_unchecked_in_an_audit(tree):
    trapped_pods(tree)
    with pytest.raises(Refusal, match="protect_platform_memory is true, but this host has cgroup v1"):
        audit(tree.root, **ON)
    assert FINDING in unchecked_ids(audit(tree.root, plan=False, **ON))


def test_a_kernel_with_no_memory_controller_is_refused(host):
    host.write("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu\n")
    with pytest.raises(Refusal, match="cgroup_enable=memory"):
        audit(host.root, **ON)


def test_a_value_that_does_not_stay_fails(host):
    kernel = Kernel(host)
    kernel.set_value = lambda path, value: None
    with pytest.raises(Failure, match=r"memory\.min was given 1Gi, but reads 0"):
        call(state.run, kernel, step_of(host.root, **ON)["args"])


def test_a_capture_plans_as_its_host_does_and_has_no_other_mount(host, tmp_path_factory):
    host.write(THEIRS, "[Slice]\nMemoryMin=256M\n")
    converge(host, **ON)
    host.write("/proc/mounts", MOUNTS.format(""))
    converge(host)
    copy = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    copy.write_bytes(capture(host.root))

    for options in ({}, {"platform_memory": "2Gi"}, {"protect_platform_memory": False}):
        assert step_of(copy, **options) == step_of(host.root, **options)
    assert b"hunter2" not in gzip.decompress(copy.read_bytes())

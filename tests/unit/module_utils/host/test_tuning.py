from ansible_collections.coresplit.aio.plugins.module_utils._core.tuning import Tuning
from ansible_collections.coresplit.aio.plugins.module_utils._host.tuning import read_tuning
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def test_an_empty_tree_has_none(tree):
    assert read_tuning(tree.machine()) == Tuning()


def test_the_last_boot_argument_wins(tree):
    tuning = read_tuning(
        tree.write("/proc/cmdline", 'isolcpus=1 nohz-full="2-3" isolcpus=4 -- rcu_nocbs=5\n').machine()
    )
    assert [tuning.boot_argument(name) for name in ("isolcpus", "nohz_full", "rcu_nocbs")] == ["4", "2-3", None]


def test_tuned_is_read_through_includes_that_loop(tree):
    tree.write("/etc/tuned/active_profile", "mine\n")
    tree.write("/etc/tuned/profiles/mine/tuned.conf", "[main]\ninclude=base,mine\n[variables]\nisolated_cores=2-7\n")
    tree.write("/usr/lib/tuned/base/tuned.conf", "[scheduler]\n#banned_cpus=1\nisolated_cores = ${isolated_cores}\n")
    tree.write("/usr/lib/tuned/unused/tuned.conf", "[scheduler]\nisolated_cores=1\n")
    assert list(map(str, read_tuning(tree.machine()).tuned)) == [
        "/usr/lib/tuned/base/tuned.conf sets [scheduler] isolated_cores=${isolated_cores}"
    ]


def test_an_empty_affinity_resets_those_before_it(tree):
    tree.write("/etc/systemd/system.conf", "[Manager]\nCPUAffinity=0\n")
    tree.write("/etc/systemd/system.conf.d/a.conf", "[Manager]\nCPUAffinity=\nCPUAffinity=1\n")
    tree.write("/etc/systemd/system/containerd.service.d/pin.conf", "[Service]\nCPUAffinity=0 1\n")
    assert list(map(str, read_tuning(tree.machine()).affinities)) == [
        "/etc/systemd/system.conf.d/a.conf sets [Manager] CPUAffinity=1",
        "/etc/systemd/system/containerd.service.d/pin.conf sets [Service] CPUAffinity=0 1",
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(
    st.lists(st.sampled_from(["[main]\n", "include=", "p", "..", "\n", "[", "banned_cpus="]) | st.text()).map("".join)
)
def test_any_text_is_read(tree, text):
    for path in ("/proc/cmdline", "/etc/tuned/p/tuned.conf", "/etc/systemd/system.conf"):
        tree.write(path, text)
    read_tuning(tree.write("/etc/tuned/active_profile", f"p {text}").machine()).boot_argument("isolcpus")

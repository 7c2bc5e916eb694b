import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._host.roots import open_root
from support.cases import CONFIG, HEADER, audit, unchecked_ids
from support.pods import PodTree

PS = "/sos_commands/process"
THREADED = """\
USER         PID %CPU %MEM    VSZ   RSS TTY      STAT START   TIME COMMAND
root         300  0.0  0.1  15432  9000 ?        -    Dec24   0:00 sshd: /usr/sbin/sshd -D [listener]
root           -  0.0    -      -     - -        Ss   Dec24   0:00 -
root         700  2.1  1.0 1900000 90000 ?       -    10:02   1:12 /usr/bin/kubelet --config={config} {flags}
root           -  0.0    -      -     - -        Ssl  10:02   0:00 -
"""
CGROUPS = """\
    PID    PPID USER     GROUP        LWP NLWP START COMMAND         CGROUP
    300       1 root     root         300    1 Dec24 sshd            0::/system.slice/ssh.service
    310       1 root     root         310    1 Dec24 ovs-vswitchd    0::/system.slice/ovs-vswitchd.service
    320       1 root     root         320    1 Dec24 tmux: server    5:cpu,cpuacct:/a;1:name=systemd:/b,0::/b
"""


@pytest.fixture
def report(tree):
    def build(flags="", masks=True):
        PodTree(tree.cpus().memory(), cpus="0-1").add("web")
        tree.write(f"{PS}/ps_auxwwwm", THREADED.format(config=CONFIG, flags=flags))
        tree.write(f"{PS}/ps_axo_pid_ppid_user_group_lwp_nlwp_start_time_comm_cgroup", CGROUPS)
        for pid, name, cpus in [(300, "sshd", "0-7"), (310, "ovs-vswitchd", "2"), (700, "kubelet", "0-1")] * masks:
            tree.write(f"/proc/{pid}/status", f"Name:\t{name}\nPPid:\t1\nCpus_allowed_list:\t{cpus}\n")
            tree.write(f"/proc/{pid}/cpuset", "/system.slice\n")
        return tree

    return build


def test_what_it_holds_is_found_and_the_rest_is_unchecked(report):
    result = audit(report().root, cfs_quota="disabled")
    assert list(result["findings"]) == ["pods-confined-to-platform", "daemons-off-platform"]
    assert result["findings"]["daemons-off-platform"]["evidence"] == [
        "sshd (PID 300) in /system.slice/ssh.service may run on CPUs 0-7"
    ]
    lacking = {"cpu-not-reserved", "memory-not-reserved", "cfs-quota-setting-missing", "restart-pending"}
    assert unchecked_ids(result) >= {*lacking, "kubelet-will-not-start", "pod-mask-inherited"}
    assert any(line.endswith(f"the sosreport lacks {CONFIG}") for line in result["unchecked"])


@pytest.mark.parametrize("masks", [True, False], ids=["recent sos", "old sos"])
def test_flags_come_from_ps(report, masks):
    found = audit(report("--reserved-cpus 6-7", masks).root, platform_cpus="0-1")["findings"]
    assert found["cpu-not-reserved"]["evidence"][0] == "/proc/700/cmdline sets --reserved-cpus to 6-7"


def test_a_collected_kubelet_file_is_used(report):
    assert "memory-not-reserved" in audit(report().write(CONFIG, HEADER).root)["findings"]


def test_an_environment_file_that_sos_left_out_is_not_taken_for_an_empty_one(report):
    tree = report("--reserved-cpus 0-1").write(CONFIG, HEADER)
    unit = f"[Service]\nEnvironmentFile=-/etc/default/kubelet\nExecStart=/usr/bin/kubelet --config={CONFIG} $ARGS\n"
    result = audit(tree.write("/usr/lib/systemd/system/kubelet.service", unit).root)
    assert "restart-pending" not in result["findings"]
    assert unchecked_ids(result) >= {"restart-pending", "setting-overridden", "kubelet-will-not-start"}


def test_cgroup_v1_columns(report):
    machine = open_root(str(report().root))
    assert machine.read("/proc/320/cgroup") == "5:cpu,cpuacct:/a\n1:name=systemd:/b\n0::/b\n"

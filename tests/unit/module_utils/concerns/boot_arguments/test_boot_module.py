import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import module
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset
from support.boot_loaders import Debian, RedHat, RedHat8, RedHat8OnUefi
from support.low_latency import call, counts

OURS = ["isolcpus=managed_irq,domain,6-7", "nohz_full=6-7", "hugepagesz=1G", "hugepages=1:2", "skew_tick=1"]
THEIRS = "console=tty0 console=ttyS0 nohz-full=3"
TIMER = "/etc/systemd/system/coresplit-trial.service"


@pytest.fixture(params=[Debian, RedHat, RedHat8, RedHat8OnUefi])
def grub(request, tree):
    return request.param(tree, THEIRS)


def run(grub, arguments=OURS, check=False, **params):
    result, session = call(module.run, grub, {"arguments": arguments, "allow": ["reboot"], **params}, check)
    return {**result, "changed": bool(session.changes), "warnings": session.warnings}


def test_arguments_are_permanent_only_after_their_trial_and_reset_restores_the_files(grub, tree):
    original, line = grub.files(), grub.command_line()
    assert run(grub, check=True)["needs"] == ["reboot"]
    assert grub.files() == original

    assert run(grub)["trial"] == "armed"
    assert grub.command_line() == line
    assert "FailureAction=reboot-force" in tree.read(TIMER)
    grub.reboot()
    assert "panic=10" in tree.read("/proc/cmdline")

    assert run(grub)["trial"] == "confirmed"
    assert grub.command_line().split() == ["root=UUID=1f", "ro", "console=tty0", "console=ttyS0", *OURS]
    assert ["systemctl", "stop", "coresplit-trial.service"] in grub.commands
    assert not run(grub)["changed"]

    session = call(reset.run, grub, {})[1]
    assert grub.files() == original
    assert counts(tree, "1G") == [0, 0]
    assert "A reboot is pending" in session.warnings[-1]
    assert not tree.path("/var/lib/coresplit").exists()


def test_a_trial_boot_that_never_reports_leaves_the_files_as_they_were(grub):
    original = grub.files()
    run(grub)
    grub.reboot()
    grub.reboot()

    with pytest.raises(Failure, match=r"failed their trial: that boot panicked.* came back on its old ones"):
        run(grub)

    assert grub.files() == original
    assert run(grub)["trial"] == "armed"


@pytest.mark.parametrize(
    ("obeys", "kubelet", "cause"),
    [
        (False, "", r'isolated is "", not "6-7"; .*nohz_full is "".*found 0 of 2 pages of 1Gi'),
        (True, "the kubelet is not stable", "the kubelet is not stable"),
    ],
)
def test_a_trial_boot_that_fails_its_proof_keeps_its_timer_and_its_reason(grub, kubelet_faults, obeys, kubelet, cause):
    original = grub.files()
    kubelet_faults.append(kubelet)
    run(grub)
    grub.reboot(kernel_obeys=obeys)

    with pytest.raises(Failure, match=cause) as failure:
        run(grub)
    assert failure.value.details == {"trial": "rejected"}
    assert not [command for command in grub.commands if "stop" in command]
    grub.reboot()
    with pytest.raises(Failure, match=f"{cause}.* came back"):
        run(grub)
    assert grub.files() == original


def test_an_armed_trial_that_is_no_longer_wanted_is_taken_back(grub):
    original = grub.files()
    run(grub)

    assert run(grub, [])["changed"]
    assert grub.files() == original


def test_later_writes_at_once_and_is_pending_until_a_reboot_even_for_a_removal(grub):
    for arguments in (["console=ttyS1", "nosmt"], ["console=ttyS1"]):
        assert run(grub, arguments, reboot="later", allow=[])["reboot_pending"]
        assert grub.command_line().split()[2:].count("nohz-full=3") == 1
        assert [word for word in grub.command_line().split() if "tty" in word][-2:] == [
            "console=ttyS0",
            "console=ttyS1",
        ]
        again = run(grub, arguments)
        assert (again["changed"], again["reboot_pending"]) == (False, True)
        grub.reboot()
        assert not run(grub, arguments)["reboot_pending"]
    assert "nosmt" not in grub.command_line()


def test_arguments_that_are_in_force_already_are_adopted_with_no_reboot(grub):
    result = run(grub, ["nohz-full=3"], allow=[])

    assert (result["changed"], result["needs"], result["reboot_pending"]) == (True, [], False)


def test_a_trial_entry_is_never_saved_as_the_default_and_others_entries_stay(tree):
    grub, theirs = Debian(tree), "menuentry 'Memory test' {\n\tlinux /memtest\n}"
    tree.write("/boot/grub/custom.cfg", theirs)

    run(grub)
    text = tree.read("/boot/grub/custom.cfg")
    run(grub, [])

    assert text.startswith(theirs)
    assert "savedefault" not in text
    assert "initrd.img-6.12.48" in text
    assert tree.read("/boot/grub/custom.cfg") == theirs


def test_a_later_fragment_that_overrides_ours_is_noticed(tree):
    grub = Debian(tree)
    tree.write("/etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=quiet\n")
    original = grub.files()

    with pytest.raises(Failure, match=r"old ones are back.* Something overrides ours"):
        run(grub, reboot="later")
    assert grub.files() == original


@pytest.mark.parametrize("word", ['a="b"', "a='b'", "a=$(reboot)", "a=`id`", "a;b", "a\\", "--", "a=${b}", "é"])
def test_no_argument_can_be_a_command(grub, word):
    with pytest.raises(Refusal, match="would not pass on as it is"):
        run(grub, [word])
    assert grub.commands == []


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("/etc/tuned/bootcmdline", 'TUNED_BOOT_CMDLINE="nohz=on rcu_nocbs=2-7"', r"TuneD, which sets rcu_nocbs=2-7"),
        ("/run/ostree-booted", "", "rpm-ostree kargs --append=isolcpus"),
        ("/etc/platform/platform.conf", "nodetype=controller", "StarlingX owns .* host-cpu-modify"),
        ("/etc/machine-config-daemon/currentconfig", "", "OpenShift owns .* kernelArguments are: isolcpus"),
        ("/proc/cmdline", "BOOT_IMAGE=/vmlinuz-5.10 ro", "no entry for the running kernel"),
    ],
)
def test_a_host_whose_arguments_are_not_ours_to_set_is_refused(grub, tree, path, text, message):
    before = tree.write(path, text).snapshot()

    with pytest.raises(Refusal, match=message):
        run(grub)
    assert tree.snapshot() == before


@pytest.mark.parametrize(("target", "kind"), [("abstraction", "lvm"), ("abstraction", "diskfilter"), ("fs", "btrfs")])
def test_where_grub_cannot_forget_a_trial_later_is_offered(grub, target, kind):
    grub.probed[f"--target={target}"] = f"{kind}\n".encode()

    with pytest.raises(Refusal, match=f"grubenv is on {kind}.* Set reboot: later"):
        run(grub)
    assert run(grub, reboot="later")["reboot_pending"]


def test_other_refusals(tree):
    with pytest.raises(Refusal, match=r"no GRUB menu .* yourself: isolcpus"):
        run(tree.machine())
    grub = Debian(tree, "default_hugepagesz=1G hugepages=4")
    with pytest.raises(Refusal, match="reserves pages of 1Gi already"):
        run(grub)
    with pytest.raises(Refusal, match="this needs reboot"):
        run(grub, ["nosmt"], allow=[])
    assert not tree.path("/var/lib/coresplit").exists()

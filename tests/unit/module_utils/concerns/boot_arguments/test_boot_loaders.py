import gzip
import re

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import module
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from support.boot_loaders import KERNEL, PASSWORD, Debian, RedHat, RedHat8OnUefi
from support.cases import audit, capture
from support.low_latency import RIGHT, call

CUSTOM = "/boot/grub/custom.cfg"


def run(grub, arguments=("skew_tick=1",), **params):
    return call(module.run, grub, {"arguments": arguments, "allow": ["reboot"], **params})[0]


def test_under_a_password_the_trial_is_as_unrestricted_as_its_entry(tree):
    grub = Debian(tree, head=PASSWORD, options="--unrestricted")
    original = grub.files()

    run(grub)
    assert "--unrestricted --id coresplit-trial {" in tree.read(CUSTOM)
    run(grub, [])
    assert grub.files() == original


@pytest.mark.parametrize("options", ["", "--users ''", "--users=ops", "--unrestricted --users 'ann bob'"])
def test_an_entry_that_asks_for_a_password_gets_no_trial(tree, options):
    grub = Debian(tree, head=PASSWORD, options=options)
    before = tree.snapshot()

    with pytest.raises(Refusal, match=r"sets a password.* wait at its prompt. Set reboot: later"):
        run(grub)
    assert tree.snapshot() == before
    assert run(grub, reboot="later")["reboot_pending"]


def test_without_superusers_any_entry_boots_and_keeps_its_users(tree):
    run(Debian(tree, head="# set superusers=root\n", options="--users 'ann bob'"))

    assert "--users 'ann bob' --id" in tree.read(CUSTOM)


def test_on_the_rhel_family_user_cfg_decides_whether_there_is_a_password(tree):
    grub = RedHat(tree)
    tree.write("/boot/grub2/user.cfg", "GRUB2_PASSWORD=grub.pbkdf2.sha512.10000.AB.CD\n")
    assert run(grub)["trial"] == "armed"
    assert "grub_arg --unrestricted" in tree.read(f"{grub.entries_folder}/{grub.variables['next_entry']}.conf")

    tree.write(grub.entry, tree.read(grub.entry).replace("$grub_users", "root"))
    with pytest.raises(Refusal, match="sets a password"):
        run(grub)
    tree.path("/boot/grub2/user.cfg").unlink()
    assert run(grub)["trial"] == "armed"


def test_ubuntus_trial_boots_once_and_with_its_initramfs(tree):
    grub = Debian(tree, two_ways=True, options="--unrestricted", head=PASSWORD)

    run(grub)
    text = tree.read(CUSTOM)
    grub.reboot()

    assert [line.split()[0] for line in text.strip().splitlines()] == ["menuentry", "if", "linux", "initrd", "}"]
    assert "panic=-1" not in text
    assert run(grub)["trial"] == "confirmed"


@pytest.mark.parametrize("other_id", ["0a11", "ffee", "a", "4c9a"])
def test_the_trial_is_last_in_the_menu_so_a_panic_falls_back_with_no_saved_entry(tree, other_id):
    grub = RedHat(tree)
    grub.add_entry(f"{grub.entries_folder}/{other_id}-5.14.0-1.el9.conf", "vmlinuz-5.14.0")

    run(grub)
    assert grub.menu()[-1] == grub.variables["next_entry"]
    grub.reboot()
    grub.reboot()
    assert "skew_tick" not in tree.read("/proc/cmdline")


def test_a_trial_entry_of_release_1_1_0_sorted_first_and_is_removed(tree):
    grub = RedHat(tree)
    menu = grub.menu()
    grub.add_entry(f"{grub.entries_folder}/4c9a-0-coresplit-trial.conf", KERNEL)
    assert grub.menu()[0] == "4c9a-0-coresplit-trial"

    run(grub)
    run(grub, [])
    assert grub.menu() == menu


def test_grubby_loses_no_setting(tree):
    run(RedHat(tree), reboot="later")

    assert tree.read("/etc/default/grub").splitlines() == [
        'GRUB_CMDLINE_LINUX="root=UUID=1f ro quiet skew_tick=1"',
        'GRUB_CMDLINE_LINUX_DEFAULT="audit=1"',
        "GRUB_DEFAULT=saved",
    ]


@pytest.mark.parametrize(
    ("kind", "path", "text", "cause"),
    [
        (RedHat, "/boot/grub2/grub.cfg", "insmod blscfg\nmenuentry 'Linux' {\n}\n", "GRUB_ENABLE_BLSCFG=false"),
        (RedHat8OnUefi, "/boot/efi/EFI/redhat/grub.cfg", "menuentry 'Linux' {\n}\n", "GRUB_ENABLE_BLSCFG=false"),
        (Debian, "/proc/cmdline", "root=/dev/sda2 ro", "another boot loader started this kernel"),
    ],
)
def test_entries_that_no_boot_reads_are_not_edited_nor_planned_from_a_capture(
    tree, tmp_path_factory, kind, path, text, cause
):
    grub, archive = kind(tree), tmp_path_factory.mktemp("capture") / "host.tar.gz"
    before = tree.write(path, text).snapshot()
    archive.write_bytes(capture(tree.root))

    with pytest.raises(Refusal, match=f"{cause}.* yourself: skew_tick=1"):
        run(grub, reboot="later")
    assert tree.snapshot() == before
    with pytest.raises(Refusal, match=cause):
        audit(archive, **RIGHT, boot_arguments=["skew_tick=1"])


def test_the_stub_on_rhel_9s_efi_partition_is_not_the_menu(tree):
    tree.write("/sys/firmware/efi/fw_platform_size").write(
        "/boot/efi/EFI/rocky/grub.cfg", "configfile $prefix/grub.cfg\n"
    )

    assert run(RedHat(tree))["trial"] == "armed"


def test_a_capture_knows_of_the_password_and_holds_no_secret(tree, tmp_path_factory):
    grub = Debian(tree, "rd.iscsi.password=hunter2 isolcpus=6-7", head=PASSWORD)
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    archive.write_bytes(capture(grub.root))

    with pytest.raises(Refusal, match="sets a password"):
        audit(archive, **RIGHT, boot_arguments=["skew_tick=1"])
    assert not re.search(b"hunter2|pbkdf2", gzip.decompress(archive.read_bytes()))

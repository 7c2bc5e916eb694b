import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import module
from support.boot_loaders import Debian
from support.cases import audit, capture
from support.low_latency import RIGHT, call

ISOLATED = {**RIGHT, "isolated_cpus": "6-7"}
WORDS = "isolcpus=managed_irq,domain,6-7 nohz_full=6-7 rcu_nocbs=6-7 irqaffinity=0-1"


def finding(root, **declared):
    return audit(root, plan=False, **declared)["findings"].get("boot-arguments-differ")


@pytest.mark.parametrize("declared", [{}, {"boot_isolation": ["isolated"]}])
def test_isolation_is_judged_by_sysfs(tree, declared):
    grub = Debian(tree, WORDS)
    assert finding(tree.root, **ISOLATED, **declared) is None

    grub.reboot(kernel_obeys=False)

    found = finding(tree.root, **ISOLATED, **declared)
    assert (found["severity"], found["evidence"][-1]) == (
        "warning",
        'sysfs shows CPUs "" as isolated, and "" as tickless',
    )


@pytest.mark.parametrize("functions", [[], ["vswitch"], ["isolated"]])
def test_a_declaration_that_names_no_cpu_hides_no_stale_isolation(tree, functions):
    Debian(tree, "isolcpus=domain,4-7")

    assert "CPUs 4-7 are isolated on purpose" in finding(tree.root, **RIGHT, boot_isolation=functions)["fix"]


def test_a_kernel_with_no_tickless_mode_is_right_with_isolcpus_alone(tree):
    Debian(tree, "isolcpus=domain,6-7")
    tree.path("/sys/devices/system/cpu/nohz_full").unlink()

    assert finding(tree.root, **ISOLATED) is None


def test_the_fix_names_the_file_that_holds_the_words_on_a_host_and_its_capture(tree, tmp_path_factory):
    archive = tmp_path_factory.mktemp("capture") / "host.tar.gz"
    Debian(tree.write("/etc/debian_version"), "quiet isolcpus=domain,7")
    archive.write_bytes(capture(tree.root))

    fix = finding(tree.root, **ISOLATED)["fix"]

    assert "In GRUB_CMDLINE_LINUX_DEFAULT of /etc/default/grub.d/50-cloudimg.cfg, put isolcpus=" in fix
    assert "coresplit_boot_isolation=isolated" in fix
    assert "declare them" not in fix
    assert finding(archive, **ISOLATED)["fix"] == fix


def test_our_own_arguments_are_changed_by_converge(tree):
    grub = Debian(tree.write("/etc/debian_version"))
    call(module.run, grub, {"arguments": ["isolcpus=domain,4-7"], "reboot": "later"})
    grub.reboot()

    fix = finding(tree.root, **ISOLATED)["fix"]

    assert "coresplit_boot_isolation=isolated" in fix
    assert "update-grub" not in fix


@pytest.mark.parametrize(
    ("path", "text", "line", "tool"),
    [
        (
            "/etc/kernel/proxmox-boot-uuids",
            "AB12",
            r"initrd=\EFI\initrd.img root=ZFS=rpool",
            "proxmox-boot-tool refresh",
        ),
        ("/etc/kernel/cmdline", "root=/dev/sda2", "root=/dev/sda2", "kernel-install add"),
        ("/etc/tuned/bootcmdline", 'TUNED_BOOT_CMDLINE="nohz_full=7"', "BOOT_IMAGE=/vmlinuz nohz_full=7", "tuned-adm"),
    ],
)
def test_the_fix_is_by_the_tool_that_gave_the_kernel_its_arguments(tree, path, text, line, tool):
    Debian(tree.write("/etc/debian_version"))
    tree.write(path, text).write("/proc/cmdline", line)

    fix = finding(tree.root, **ISOLATED)["fix"]

    assert tool in fix
    assert "grub" not in fix
    assert "coresplit_boot_isolation" not in fix

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI
from ansible_collections.coresplit.aio.plugins.module_utils._host.command_line import reserved_pages
from support.boot_loaders import Debian
from support.cases import audit
from support.low_latency import RIGHT, set_pages

LAYOUT = {**RIGHT, "manage": [], "isolated_cpus": "6-7"}


def plan(tree, further, theirs="quiet", **params):
    Debian(tree, theirs)
    return audit(tree.root, **{**LAYOUT, "boot_arguments": further, **params})


def boot_step(result):
    return next(step for step in result["steps"] if step["module"] == "boot_arguments")


@pytest.mark.parametrize(
    ("line", "pages"),
    [
        ("hugepages=8", {2 * MI: "8"}),
        ("hugepages=8 default_hugepagesz=1G hugepagesz=1G hugepages=9", {GI: "8"}),
        ("default_hugepagesz=1G hugepagesz=1G hugepages=0:1,1:2", {GI: "0:1,1:2"}),
        ("hugepagesz=2M default_hugepagesz=1g hugepages=4", {GI: "4"}),
        ("hugepagesz=1G hugepagesz=2048K default_hugepagesz=1G hugepages=4", {2 * MI: "4"}),
        ("hugepagesz=1G hugepagesz=1G hugepages=4", {}),
        ("hugepagesz=1073741824 hugepages=4 hugepages=5", {GI: "4"}),
        ("hugepages=8 hugepagesz=2M hugepages=9", {2 * MI: "8"}),
    ],
)
def test_pages_are_read_as_the_kernel_reads_them(line, pages):
    assert reserved_pages(line.split(), 2 * MI) == pages


@pytest.mark.parametrize(
    ("further", "message"),
    [
        *(
            (word, "takes CPU 1,3,5,7 offline at boot. The kubelet reserves CPU 1,7")
            for word in ("nosmt", "nosmt=force", "mitigations=auto,nosmt", "mds=full,nosmt", "l1tf=full")
        ),
        ("maxcpus=7", "takes CPU 7 offline"),
        ("nr-cpus=4", "takes CPU 4-7 offline"),
        ("nosmp", "takes CPU 1-7 offline"),
        ("isolcpus=managed_irq,1-N", "platform CPU 1"),
        ("isolcpus=2-7:1/2", "application CPU 2,4"),
        ("nohz_full=all", "platform CPU 0-1"),
        ("irqaffinity=0-6", "CPU 6, which is to be free of interrupts"),
        ("isolcpus=six", "not a list of CPUs"),
        ("hugepagesz=1G hugepages=16", "Ask for fewer pages"),
        ("hugepagesz=1G hugepages=0:8", "on NUMA node 0"),
        ("sysctl.vm.nr_hugepages=8192", "Ask for fewer pages"),
        ("hugepagesz=4M hugepages=1", "a page size that this kernel lacks"),
        ("hugepagesz=1G hugepages=1 hugepages=2", "would ignore a count"),
    ],
)
def test_what_contradicts_the_host_or_the_declaration_is_refused(tree, further, message):
    with pytest.raises(Refusal, match=message):
        plan(tree, further)


@pytest.mark.parametrize("further", ["maxcpus=8", "mitigations=off", "isolcpus=6-7 nohz_full=1-7", "hugepages=0"])
def test_what_does_no_harm_passes_in_silence(tree, further):
    assert boot_step(plan(tree, further))["warnings"] == []


def test_only_application_cpus_may_go_offline_and_only_for_a_later_reboot(tree):
    split = {"isolated_cpus": None, "reboot": "later"}

    assert "CPU 6-7 offline" in boot_step(plan(tree, "maxcpus=6", **split))["warnings"][0]
    for change in ({"reboot": "trial"}, {"cpu_manager_policy": "static"}):
        with pytest.raises(Refusal, match="chcpu --disable 6-7"):
            plan(tree, "maxcpus=6", **{**split, **change})


def test_nosmt_passes_once_the_siblings_are_offline_unless_it_renumbers(tree):
    tree.write("/sys/devices/system/cpu/online", "0,2,4,6")
    split = {"platform_cpus": "0", "isolated_cpus": "6"}

    assert boot_step(plan(tree, "nosmt", **split))["warnings"] == []
    with pytest.raises(Refusal, match="other numbers"):
        plan(tree, "nosmt=force", **split)


@pytest.mark.parametrize(
    ("further", "taken"),
    [("hugepages=512", GI), ("default_hugepagesz=1G hugepages=3", 3 * GI), ("hugepagesz=1G hugepages=1:2", 2 * GI)],
)
def test_pages_come_out_of_the_planned_allocatable(tree, further, taken):
    figures = plan(tree, further)["allocatable"]

    assert (figures["current"]["memory_ki"] - figures["planned"]["memory_ki"]) << 10 == taken


@pytest.mark.parametrize(
    ("theirs", "further", "pages", "message"),
    [
        ("hugepages=512", "default_hugepagesz=1G", None, "hugepages=512 names no page size"),
        ("sysctl.vm.nr_hugepages=512", "default_hugepagesz=1G", None, "nr_hugepages=512 names no page size"),
        ("default_hugepagesz=2M", "default_hugepagesz=1G", None, "would ignore ours"),
        ("hugepages=2 default_hugepagesz=1G", [], {"1Gi": 4}, "reserves pages of 1Gi already"),
        ("hugepagesz=1G hugepages=4", [], {"1Gi": {0: 4}}, "reserves pages of 1Gi already"),
        ("hugepagesz=1G", [], {"1Gi": 4}, "sets page sizes already"),
        (
            "quiet",
            "hugepagesz=2M hugepages=8",
            {"2Mi": 4},
            "reserves 8 pages of 2Mi, and the declared huge pages are 4",
        ),
        ("quiet", "hugepages=8", {"1Gi": 4}, "would ignore a count"),
    ],
)
def test_pages_that_the_kernel_would_give_otherwise_are_refused(tree, theirs, further, pages, message):
    with pytest.raises(Refusal, match=message):
        plan(tree, further, theirs, hugepages=pages)


def test_a_new_default_size_would_take_over_a_sysctls_count(tree):
    tree.write("/etc/sysctl.d/80-pages.conf", "# DPDK\nvm.nr_hugepages = 1024\n")

    with pytest.raises(Refusal, match=r"1024 in /etc/sysctl.d/80-pages.conf .* 1Gi in place of 2Mi"):
        plan(tree, "default_hugepagesz=1G")
    assert boot_step(plan(tree, "default_hugepagesz=2M"))


@pytest.mark.parametrize("theirs", ["hugepages=4 default_hugepagesz=1G", "hugepagesz=1G hugepages=0:2,1:2"])
def test_pages_that_the_boot_loader_has_already_are_left_to_it(tree, theirs):
    Debian(tree, theirs)
    for node in (0, 1):
        set_pages(tree, node, "1G", 2)

    assert boot_step(audit(tree.root, **LAYOUT, boot_arguments="a", hugepages={"1Gi": 4}))["args"]["arguments"] == ["a"]


def test_a_kernel_with_no_tickless_mode_is_told_before_any_trial(tree):
    Debian(tree)
    tree.path("/sys/devices/system/cpu/nohz_full").unlink()

    step = boot_step(audit(tree.root, **LAYOUT, boot_isolation="isolated"))

    assert step["args"]["arguments"] == ["isolcpus=managed_irq,domain,6-7", "rcu_nocbs=6-7", "irqaffinity=0-1"]
    assert "no tickless mode" in step["warnings"][0]
    for word in ("nohz_full=6-7", "isolcpus=nohz,domain,6-7"):
        with pytest.raises(Refusal, match=f"would drop {word}"):
            audit(tree.root, **LAYOUT, boot_arguments=word)


def test_pages_and_the_reservation_together_must_fit_their_node(tree):
    with pytest.raises(Refusal, match="node 0"):
        plan(tree, "hugepagesz=1G hugepages=0:7", platform_memory={0: "2Gi"})

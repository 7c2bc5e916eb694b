import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quiet_kernel import settings
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quiet_kernel.settings import STATISTICS, WATCHDOG
from support.cases import audit, capture, unchecked_ids
from support.quiet import BOOT_ID, CPUS, QuietHost
from support.trees import FakeMachine

BALANCING, PAGES = "/proc/sys/kernel/numa_balancing", settings.TRANSPARENT_PAGES
STOCK = {
    WATCHDOG: "0-7",
    BALANCING: "1",
    "/proc/sys/kernel/timer_migration": "1",
    "/proc/sys/vm/compaction_proactiveness": "20",
    STATISTICS: "1",
    PAGES: "[always] madvise never",
}
QUIET = dict(zip(STOCK, ["0-5", "0", "1", "0", "10", "always madvise [never]"]))
ON = {"quiet_kernel": True, "isolated_cpus": "6-7"}


class Kernel(FakeMachine):
    def set_value(self, path, value):
        super().set_value(path, "always madvise never".replace(value, f"[{value}]") if path == PAGES else value)


def boot(tree, name):
    for path, value in {**STOCK, settings.RELEASE: "6.12.48+deb13-cloud-amd64", BOOT_ID: name}.items():
        tree.write(path, f"{value}\n")


def values(host):
    return {path: host.machine.value(path) for path in STOCK}


@pytest.fixture
def host(tree, monkeypatch):
    made = QuietHost(tree, Kernel(tree.root), monkeypatch)
    boot(tree, "first")
    return made


def test_a_host_that_sets_none_of_the_quiet_variables_reads_none_of_their_files(host, monkeypatch):
    paths, locate = [], host.machine.locate
    monkeypatch.setattr(host.machine, "locate", lambda path: paths.append(path) or locate(path))

    host.info()

    assert paths
    assert not [path for path in paths if path in STOCK or any(w in path for w in ("cpufreq", "pm_qos", "ethtool"))]


def test_it_is_found_set_and_then_has_no_step(host):
    assert f"{BALANCING} is 1, not 0" in host.info(**ON)["findings"]["kernel-not-quiet"]["evidence"]
    host.converge(**ON)
    assert values(host) == QUIET
    assert (host.steps(), {"kernel-not-quiet", "same-page-merging-on"} & set(host.info()["findings"])) == ({}, set())


@pytest.mark.parametrize("way_back", [QuietHost.reset, lambda host: host.converge(quiet_kernel=False)])
def test_it_comes_back_at_boot_and_can_then_be_undone(host, way_back):
    host.converge(**ON)
    boot(host.tree, "second")
    assert (host.run_boot_service(), values(host)) == ([], QUIET)
    way_back(host)
    assert values(host) == STOCK


def test_giving_up_the_area_undoes_it(host):
    host.converge(**ON)
    host.converge(manage=["quota"])
    assert values(host) == STOCK


def test_reset_leaves_what_someone_else_has_set(host):
    host.converge(**ON)
    host.tree.write(STATISTICS, "300\n")
    assert host.reset() == [f'Someone else has since set {STATISTICS} to "300". It stays so.']
    assert values(host) == {**STOCK, STATISTICS: "300"}


def test_the_watchdog_follows_the_layout_and_never_gains_a_cpu(host):
    host.tree.write(WATCHDOG, "0-1,3-7\n")
    masks = []
    for layout in ({"isolated_cpus": "4-7"}, {"isolated_cpus": "6-7"}, {"cpu_manager_policy": "static"}):
        host.converge(quiet_kernel=True, **layout)
        masks.append(values(host)[WATCHDOG])
    assert masks == ["0-1,3", "0-1,3-5", "0-1"]


@pytest.mark.parametrize(
    ("release", "tickless", "before", "after"),
    [("6.12.1", "6-7", "1", "1"), ("6.12.1", "7", "1", "10"), ("6.1.0", "6-7", "1", "10"), ("6.1.0", "", "300", "300")],
)
def test_statistics_slow_down_only_where_that_helps(host, release, tickless, before, after):
    host.tree.write(settings.RELEASE, release).write(f"{CPUS}/nohz_full", tickless).write(STATISTICS, before)
    host.converge(**ON)
    assert values(host)[STATISTICS] == after


def test_a_setting_that_the_kernel_lacks_is_passed_over(host):
    host.tree.path(PAGES).unlink()
    host.converge(**ON)
    assert values(host) == {**QUIET, PAGES: None}


def test_tuned_is_a_rival_only_where_its_strongest_value_differs(host):
    base = "[sysctl]\nkernel.timer_migration=0\nkernel.numa_balancing=0\n"
    host.run_tuned(own="[main]\ninclude=base\n", base=base)
    assert len(host.info(**ON)["findings"]["quiet-kernel-rival"]["evidence"]) == 1
    host.run_tuned(own="[main]\ninclude=base\n[sysctl]\nkernel.timer_migration=1\n")
    assert "quiet-kernel-rival" not in host.info(**ON)["findings"]


def test_a_capture_gives_the_same_plan_and_findings(host, tmp_path, monkeypatch):
    host.tree.write(settings.SAME_PAGE_MERGING, "1\n")
    host.run_tuned(own="[sysctl]\nkernel.timer_migration=0\n")
    step = host.steps(**ON)["quiet_kernel"]
    monkeypatch.undo()
    (tmp_path / "host.tar.gz").write_bytes(capture(host.tree.root))

    result = audit(tmp_path / "host.tar.gz", platform_cpus="0-1", manage=["irqs"], **ON)

    assert step in result["steps"]
    assert {"kernel-not-quiet", "quiet-kernel-rival", "same-page-merging-on"} <= set(result["findings"])


def test_a_copy_without_these_files_is_planned_and_listed_as_unchecked(tree, monkeypatch):
    host = QuietHost(tree, tree.machine(), monkeypatch)

    result = host.info(**ON, power={"isolated": {"governor": "performance"}}, nic_queues={"eth0": 2})

    warned = [step["stage"] for step in result["steps"] if "not checked" in str(step["warnings"])]
    assert warned == ["nic_queues", "quiet_kernel", "power"]
    assert {"kernel-not-quiet", "power-differs", "nic-queues-differ"} <= unchecked_ids(result)

import errno
import os

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.power import module
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.power.cpus import FILES, path
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.power.request import read_option
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import kernel_values, record
from support.cases import audit, capture
from support.low_latency import call
from support.quiet import AMD, ARM, BOARD, BOOT_ID, INTEL, QuietHost, power_files
from support.trees import FakeMachine

FAST = {"governor": "performance", "min_mhz": 3000, "resume_latency_us": 10}
DECLARED = {"isolated_cpus": "6-7", "power": {"isolated": FAST, "platform": {"energy_preference": "power"}}}
STOCK = ["powersave", "1000000", "4000000", "balance_performance", "0"]


class Cpufreq(FakeMachine):
    """It refuses what intel_pstate does, and a range that is upside down, as kernels before 5.4 do."""

    firmware_cap = 10**9

    def set_value(self, file, value):
        folder, _, name = file.rpartition("/")
        preference = f"{folder}/energy_performance_preference"
        if file == preference and value != "performance" == self.value(f"{folder}/scaling_governor"):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        if name.endswith("_freq"):
            limits = {each: self.number(f"{folder}/{each}") for each in ("scaling_min_freq", "scaling_max_freq")}
            value = str(min(int(value), self.firmware_cap))
            lowest, highest = {**limits, name: int(value)}.values()
            if lowest > highest:
                raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        if (name, value) == ("scaling_governor", "performance") and self.exists(preference):
            super().set_value(preference, value)
        super().set_value(file, value)


@pytest.fixture
def host(tree, monkeypatch):
    monkeypatch.setattr(kernel_values, "_PAUSE", 0)
    return QuietHost(power_files(tree, INTEL), Cpufreq(tree.root), monkeypatch)


def values(machine, cpu):
    return [machine.value(path(cpu, key)) for key in FILES]


def test_each_function_gets_its_own_and_then_has_no_step(host):
    assert "power-differs" in host.info(**DECLARED)["findings"]
    host.converge(**DECLARED)
    assert values(host.machine, 7) == ["performance", "3000000", "4000000", "performance", "10"]
    assert values(host.machine, 0) == [*STOCK[:3], "power", "0"]
    assert values(host.machine, 3) == STOCK
    assert (host.steps(), "power-differs" in host.info()["findings"]) == ({}, False)


@pytest.mark.parametrize("way_back", [QuietHost.reset, lambda host: host.converge(power={})])
def test_it_comes_back_at_boot_and_can_then_be_undone(host, way_back):
    host.converge(**DECLARED)
    power_files(host.tree, INTEL).write(BOOT_ID, "second\n")
    assert (host.run_boot_service(), values(host.machine, 6)[0]) == ([], "performance")
    way_back(host)
    assert [values(host.machine, cpu) for cpu in range(8)] == [STOCK] * 8


def test_a_cpu_that_changes_function_and_a_setting_that_is_dropped_go_back(host):
    host.converge(**DECLARED)
    host.converge(isolated_cpus="4-5", power={"isolated": FAST})
    assert [values(host.machine, cpu) == STOCK for cpu in (0, 4, 6)] == [True, False, True]


@pytest.mark.parametrize(("given", "written"), [(0, "n/a"), ("n/a", "n/a"), ("25", "25"), ("Unlimited", "0")])
def test_no_latency_is_not_mistaken_for_no_limit(host, given, written):
    host.tree.write(path(2, "resume_latency_us"), "5\n")
    call(module.run, host.machine, {"cpus": 2, "resume_latency_us": given})
    assert values(host.machine, 2)[-1] == written


def test_a_range_moves_up_and_down_past_the_old_one(host):
    for low, high in ((1000, 1500), (3000, 3500), (1200, 1400)):
        call(module.run, host.machine, {"cpus": 2, "min_mhz": low, "max_mhz": high})
        assert values(host.machine, 2)[1:3] == [f"{low}000", f"{high}000"]


def test_check_mode_writes_nothing_and_a_second_call_changes_nothing(host):
    before, params = host.tree.snapshot(), {"cpus": "6-7", **FAST}
    planned = call(module.run, host.machine, params, check=True)[1].changes
    assert host.tree.snapshot() == before
    assert [call(module.run, host.machine, params)[1].changes for _ in range(2)] == [planned, []]


@pytest.mark.parametrize(
    ("driver", "settings", "message"),
    [
        (INTEL, {"governor": "schedutil"}, r"from: performance, powersave\. .* intel_pstate=passive"),
        (INTEL, {"max_mhz": 4000000}, "max_mhz 4000000 is not offered by CPU 2 .* 1000 to 4000 MHz"),
        (INTEL, {"energy_preference": "quiet"}, "from: performance, balance_performance"),
        (INTEL, {"governor": "performance", "energy_preference": "power"}, "allows no other preference"),
        (AMD, {"max_mhz": 1500}, "from 800, 1000, 1100, 1300, 1700 MHz"),
        (ARM, {"energy_preference": "power"}, r"\(cppc_cpufreq\)\. Leave it out"),
        (None, {"governor": "performance"}, "CPU 2-3 has no frequency driver"),
    ],
)
def test_what_a_cpu_lacks_is_refused_before_any_write(tree, driver, settings, message):
    before = power_files(tree.cpus(), driver).snapshot()
    groups = [{"cpus": "0-1", "resume_latency_us": 5}, {"cpus": "2-3", **settings}]
    with pytest.raises(Refusal, match=message):
        call(module.run, tree.machine(), {"groups": groups})
    assert tree.snapshot() == before


def test_one_end_of_a_range_cannot_pass_the_other(host):
    call(module.run, host.machine, {"cpus": 2, "max_mhz": 2000})
    with pytest.raises(Refusal, match=r"min_mhz 3000 is beyond the max_mhz of CPU 2, which is 2000\. Set max_mhz too"):
        call(module.run, host.machine, {"cpus": 2, "min_mhz": 3000})


def test_cpus_that_share_a_clock_are_set_together_or_not_at_all(tree):
    machine = power_files(tree.cpus(), BOARD, sharing=2).machine()
    with pytest.raises(Refusal, match="would also change CPU 3, since CPUs 2-3 share"):
        call(module.run, machine, {"cpus": 2, "max_mhz": 937})
    result, _ = call(module.run, machine, {"groups": [{"cpus": cpu, "max_mhz": 937} for cpu in (2, 3)]})
    assert result["written"] == {path(2, "max_mhz"): "937500"}


def test_a_value_that_is_not_kept_takes_all_others_back(host):
    host.machine.firmware_cap = 2000000
    with pytest.raises(Failure, match=r'did not take "3000000" .* it reads "2000000"\. The old values are back'):
        call(module.run, host.machine, {"groups": [{"cpus": 2, "governor": "performance"}, {"cpus": 3, **FAST}]})
    assert [values(host.machine, cpu) for cpu in (2, 3)] == [STOCK] * 2
    assert record.load(host.machine).originals == {}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("performance", "not a map of function"),
        ({"governor": "performance"}, "one of platform, vswitch, isolated, application"),
        ({"isolated": "performance"}, "not a map of settings"),
        ({"isolated": {"govenor": "performance"}}, '"govenor" is not a known value'),
        ({"isolated": {"governor": "a\nb"}}, "is not a name"),
        ({"isolated": {"min_mhz": 3000, "max_mhz": 2000}}, "3000 is above max_mhz 2000"),
        ({"isolated": {"resume_latency_us": -1}}, "is not a latency"),
        ({"isolated": {"energy_preference": "default"}}, "cannot be read back"),
    ],
)
def test_bad_input_is_named(value, message):
    with pytest.raises(Refusal, match=message):
        read_option(value, "coresplit_power")


def test_tuned_is_no_rival_once_its_cpu_section_is_off(host):
    host.run_tuned(own="[main]\ninclude=base\n", base="[cpu]\ngovernor=performance\n")
    assert "TuneD" in host.info(**DECLARED)["findings"]["power-rival"]["message"]
    host.run_tuned(own="[main]\ninclude=base\n[cpu]\nenabled=false\n")
    assert "power-rival" not in host.info(**DECLARED)["findings"]


def test_a_capture_gives_the_same_plan_and_rivals(host, tmp_path, monkeypatch):
    host.tree.write("/etc/systemd/system/multi-user.target.wants/tlp.service")
    step = host.steps(**DECLARED)["power"]
    monkeypatch.undo()
    (tmp_path / "host.tar.gz").write_bytes(capture(host.tree.root))

    result = audit(tmp_path / "host.tar.gz", platform_cpus="0-1", manage=["irqs"], **DECLARED)

    assert step in result["steps"]
    assert result["findings"]["power-rival"]["evidence"] == ["tlp.service is enabled"]

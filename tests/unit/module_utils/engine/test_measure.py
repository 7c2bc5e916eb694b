"""What cpu_usage_info says of the platform's size, and the findings that share its figures."""

import shutil

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.demand import DAEMON, Share
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.history import HOUR, History, Hour
from ansible_collections.coresplit.aio.plugins.module_utils._engine import info, measure
from ansible_collections.coresplit.aio.plugins.module_utils._engine.capture import capture
from ansible_collections.coresplit.aio.plugins.module_utils._host.sizing import history, meter
from ansible_collections.coresplit.aio.plugins.module_utils._host.sizing.roster import Roster
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.loads import MI, Loads

AGENT = "/system.slice/agent.service"
SPINNERS_ON_TWO_CPUS = [(2 / 3, 1 / 3)] * 3
SMALL, LARGE = "platform-too-small", "platform-too-large"


@pytest.fixture
def host(tree, monkeypatch):
    return Loads(tree, monkeypatch)


def run(host, **options):
    return measure.run(Session(host.tree.machine()), {"seconds": 10, "platform_memory": "1Gi", **options})


def consumers(result):
    return {each["owner"]: each for each in result["platform"]["consumers"]}


def findings(result):
    return {each["id"]: each for each in result["findings"] if each["id"] in (SMALL, LARGE)}


def audit(root, **options):
    return findings(info.run(Session(None), {"root": str(root), "plan": False, **options}))


def record(tree, cpus, memory=300):
    named = (Share("backup.service", DAEMON, demand=3),)
    hours = (Hour(n * HOUR, cpu, cpu, memory * MI, memory * MI, named) for n, cpu in enumerate(cpus))
    tree.write(history.PATH, history.as_text(History(tuple(hours))))


@pytest.mark.parametrize("version", ["v2", "v1"])
def test_each_daemon_and_platform_pod_has_its_figures(tree, monkeypatch, version):
    host = Loads(tree, monkeypatch, version)
    host.start(AGENT, *SPINNERS_ON_TWO_CPUS, memory=300)
    host.start(host.pods.add("dns", "kube-system").cgroups["app"], (0.5, 0), memory=50)
    host.start(host.pods.add("web", "shop").cgroups["app"], (1, 0), memory=900)

    result = run(host)

    assert result["platform"]["consumers"][:2] == [
        {"owner": "agent.service", "kind": "daemon", "cpu": 2, "waiting": 1, "demand": 3, "memory_ki": 300 << 10},
        {"owner": "kube-system/dns", "kind": "pod", "cpu": 0.5, "waiting": 0, "demand": 0.5, "memory_ki": 50 << 10},
    ]
    assert [result["platform"][key] for key in ("cpu_used", "cpu_demand", "memory_used_ki")] == [2.5, 3.5, 352 << 10]
    assert [result["recommendation"][key] for key in ("platform_cores", "platform_memory")] == [3, "768Mi"]
    assert any("cgroup v1" in line and "waiting" in line for line in result["unchecked"]) == (version == "v1")


def test_the_advice_ends_the_finding(host):
    host.start(AGENT, *SPINNERS_ON_TWO_CPUS, memory=1500)
    result = run(host)
    advice = {key: result["recommendation"][key] for key in ("platform_cores", "platform_memory")}

    finding = findings(result)[SMALL]
    assert (finding["severity"], finding["evidence"][0]) == ("warning", "agent.service needs 3.00 CPUs")
    assert all(f"coresplit_{name}: {value}" in finding["fix"] for name, value in advice.items())
    assert findings(run(host, **advice)) == {}


def test_a_unit_with_no_accounting_is_read_by_its_threads(tree, monkeypatch):
    host = Loads(tree, monkeypatch, "v1")
    host.uncounted.add("/system.slice/system-agent.slice")
    host.start("/system.slice/system-agent.slice/agent@1.service", (0.5, 0), memory=40, counted=False)

    result = run(host)

    assert [consumers(result)["agent@1.service"][key] for key in ("cpu", "memory_ki")] == [0.5, 40 << 10]
    assert result["platform"]["cpu_used"] == 0.5
    assert any("DefaultCPUAccounting" in line for line in result["unchecked"])


def test_light_threads_that_wait_behind_busy_ones_need_little_more(host):
    host.start(AGENT, *[(0.01, 0.2)] * 10)
    assert [consumers(run(host))["agent.service"][key] for key in ("waiting", "demand")] == [2, 0.125]


@pytest.mark.parametrize("limited", ["unit", "container"])
def test_being_throttled_is_no_demand(host, limited):
    cgroup = AGENT if limited == "unit" else host.pods.add("dns", "kube-system").cgroups["app"]
    host.start(cgroup, (0.25, 0.75), (0.25, 0.75))
    host.tree.cgroup(cgroup, {"cpu.max": "50000 100000"})
    assert [run(host)["platform"][key] for key in ("cpu_demand", "cpu_waiting")] == [0.5, 0]


def test_short_lived_processes_and_units_count(host):
    host.start(AGENT, (0, 0))
    host.short_lived = {AGENT: (2, 1), "/system.slice": (0.25, 0)}
    host.advance(0)

    found = consumers(run(host))

    assert [found["agent.service"][key] for key in ("cpu", "demand")] == [2, 4]
    assert found["system.slice"]["cpu"] == 0.25


def test_vms_and_poll_threads_do_not_count(host):
    host.start("/machine.slice/machine-qemu.scope", (1, 0), name="qemu-system-x86", memory=2000)
    host.start("/system.slice/guest.service", (1, 0), name="qemu-system-x86", memory=2000)
    host.start("/system.slice/ovs-vswitchd.service", (0.1, 0), (1, 0), threads=[("pmd-c02/id:1", "2")], memory=30)
    host.start(host.pods.add("ovs", "kube-system").cgroups["app"], (0.2, 0), (1, 0), threads=[("pmd-c03/id:1", "3")])

    platform = run(host)["platform"]

    assert (platform["cpu_used"], platform["memory_used_ki"]) == (0.3, 33 << 10)


def test_a_vm_that_ends_is_not_charged_to_its_slice(host, monkeypatch):
    host.start("/system.slice/guest.service", (1, 0), name="qemu-system-x86")

    def end(seconds):
        host.advance(seconds)
        shutil.rmtree(host.tree.path("/sys/fs/cgroup/system.slice/guest.service"))

    monkeypatch.setattr("time.sleep", end)
    assert run(host)["platform"]["cpu_used"] == 0


def test_the_readers_own_work_is_left_out_but_not_its_neighbours(host, monkeypatch):
    session = "/user.slice/user-0.slice/session-4.scope"
    host.start(session, (0.5, 0), memory=10)
    own, machine = host.start(session, (0.3, 0.3), memory=40), host.tree.machine()
    monkeypatch.setattr(meter, "_on", lambda _machine, roster: roster)
    monkeypatch.setattr(meter, "process_time", lambda: 0.3 * host.now)

    share = meter.measure(machine, Roster(own_home=session, own_pids=(own,)), 10).consumers[0]

    assert (share.owner, share.demand, share.memory) == ("session-4.scope", pytest.approx(0.5), 10 * MI)


@pytest.mark.parametrize(("placement", "is_found"), [("floating", False), ("pools", True)])
def test_platform_pods_overload_it_only_where_they_are_confined(host, placement, is_found):
    host.start(host.pods.add("etcd", "kube-system").cgroups["app"], (1, 0), (1, 0))
    assert (SMALL in findings(run(host, pod_placement=placement))) == is_found


def test_a_moments_load_is_only_info(host):
    host.start(AGENT, *SPINNERS_ON_TWO_CPUS)
    assert findings(run(host, seconds=1))[SMALL]["severity"] == "info"


def test_the_advice_leaves_applications_a_core(host):
    host.start(AGENT, *[(0.2, 0.8)] * 10)
    advice = run(host, isolated_cores=1)["recommendation"]
    assert advice["platform_cores"] == 2
    assert "takes 7 cores, but the host can spare only 2" in advice["basis"]


@pytest.mark.parametrize("seconds", [0, -1, 3601, "30s", 1.5, True, "", [5]])
def test_a_bad_duration_is_refused(tree, seconds):
    with pytest.raises(Refusal, match=r"^coresplit_measure_seconds .* whole seconds from 1 to 3600"):
        measure.run(Session(tree.machine()), {"seconds": seconds, "_prefix": "coresplit_"})


def test_a_trace_needs_its_consent(tree):
    with pytest.raises(Refusal, match=r"set allow: \[reboot, tracing\]"):
        measure.run(Session(tree.machine()), {"trace": True, "allow": ["reboot"]})


def test_one_thread_and_16mi_get_a_word_with_no_measurement(host):
    finding = audit(host.tree.root, platform_cpus="0", allow_split_cores=True, platform_memory="16Mi")[SMALL]
    assert finding["severity"] == "warning"
    assert finding["message"] == "The platform is too small: one CPU serves a host of 8; it reserves 16Mi of memory."


@pytest.mark.parametrize(
    ("cpus", "options", "expected"),
    [
        ([7, 7, *[0.4] * 200], {}, []),
        ([3, 0.4, 3, 0.4, 3], {}, [SMALL]),
        ([3, 0.4, 3, 0.4, 3], {"platform_cores": 2}, []),
        ([0.4] * 200, {"platform_cores": 3}, [LARGE]),
        ([0.4] * 200, {"platform_memory": "8Gi"}, [LARGE]),
        ([0.4] * 100, {"platform_cores": 3}, []),
        ([0.4] * 5, {"platform_memory": "256Mi"}, [SMALL]),
        ([0.4] * 5, {"platform_cpus": "0", "allow_split_cores": True}, []),
    ],
)
def test_the_history_judges_the_declared_size(host, cpus, options, expected):
    record(host.tree, cpus)
    assert list(audit(host.tree.root, **options)) == expected


def test_a_capture_has_the_history_and_the_memory(host, tmp_path):
    host.start(AGENT, (0, 0), memory=1500)
    record(host.tree, [3, 3, 3])
    (archive := tmp_path / "host.tar.gz").write_bytes(capture(str(host.tree.root)))

    result = run(host, root=str(archive))

    assert audit(archive, platform_memory="1Gi") == audit(host.tree.root, platform_memory="1Gi") == findings(result)
    assert "backup.service needs 3.00 CPUs" in findings(result)[SMALL]["evidence"]
    assert [result["recommendation"][key] for key in ("platform_cores", "platform_memory")] == [2, "2304Mi"]
    assert (result["seconds"], result["platform"]["cpu_used"], len(result["history"])) == (0, None, 3)


def test_a_copy_with_no_history_gets_no_advice(host):
    assert run(host, root=str(host.tree.root))["recommendation"] is None


def test_a_copy_with_no_memory_counters_gives_no_figure(tree):
    tree.cpus().memory().cgroup(AGENT).process(100, "agent", "0-7", AGENT)
    result = measure.run(Session(None), {"root": str(tree.root)})
    assert result["platform"]["memory_used_ki"] is None
    assert any(line.startswith("memory-use") for line in result["unchecked"])


@pytest.mark.parametrize("text", ["", "\0\0", "[]", '{"version": 1, "hours": 3}', '{"version": 2}'])
def test_a_history_that_cannot_be_used_is_only_listed(host, text):
    host.tree.write(history.PATH, text)
    result = run(host)
    assert result["recommendation"]["platform_cores"] == 1
    assert sum(history.PATH in line for line in result["unchecked"]) == 1

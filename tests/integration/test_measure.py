"""The playbook and role measure, on stand-in hosts and on a capture."""

import json

from support.measurements import consumer, disturbance, usage
from support.playbooks import CHECKOUT
from support.reports import HOSTILE

MEASURE = "coresplit.aio.measure"
REPORTS = ("-e", "coresplit_report_dir=reports")
AGAINST_ITSELF = (*REPORTS, "-e", "coresplit_baseline=reports/measure.json")


def using(cpus, **fields):
    return usage(consumers=[consumer("agent.service", cpus)], **fields)


def stored(fleet):
    return {host["name"]: host for host in json.loads((fleet.folder / "reports/measure.json").read_text())["hosts"]}


def before_and_now(fleet):
    return {
        name: tuple(run and run.get("platform", {}).get("cpu_used") for run in (host.get("baseline"), host))
        for name, host in stored(fleet).items()
    }


def test_a_fleet_is_measured_and_only_hosts_that_could_not_be_fail(fleet):
    declared = {"platform_cpus": [0, 4], "platform_memory": {0: "1Gi"}, "measure_seconds": "5"}
    fleet.add("far", None).add("a", using(1, cores=2), **declared)
    fleet.add("b", using(2, cores=3, disturbances=[disturbance(HOSTILE)]), measure_trace=True, allow=["tracing"])
    fleet.add("zero", usage(), measure_seconds=0).add("rash", usage(), measure_trace=True)
    fleet.add("blind", {"failed": True, "msg": "This kernel has no tracing."})
    fleet.add("copy", None, root=str(CHECKOUT / "tests/preview/controller-0.tar.gz"))

    run = fleet.run(MEASURE, *REPORTS)

    hosts = stored(fleet)
    assert {name: host["status"] for name, host in hosts.items()} == {
        "far": "unreachable",
        "a": "measured",
        "b": "disturbed",
        "copy": "measured",
        **dict.fromkeys(("zero", "rash", "blind"), "refused"),
    }
    assert "coresplit_measure_seconds" in hosts["zero"]["reason"]
    assert "set coresplit_allow: [kubelet_restart, tracing]" in hosts["rash"]["reason"]
    assert hosts["b"]["disturbances"][0]["owner"] == HOSTILE
    assert sorted((call["host"], call["module"], call["become"]) for call in run.calls) == [
        (name, "cpu_usage_info", True) for name in ("a", "b", "blind")
    ]
    args = run.of("a")[0]["args"]
    assert (int(args["seconds"]), args["platform_cpus"], args["platform_memory"]) == (5, "0,4", {"0": "1Gi"})
    assert "\ncoresplit_platform_cores: 3\ncoresplit_platform_memory: 1024Mi\n" in run.output
    assert run.said("Unset coresplit_platform_cpus for a")
    recap = dict(map(str.strip, line.split(" : ")) for line in run.output.split("PLAY RECAP")[1].splitlines()[1:-1])
    assert {name for name, line in recap.items() if "failed=1" in line} == {"zero", "rash", "blind"}
    assert {name for name, line in recap.items() if "unreachable=1" in line} == {"far"}
    assert "WARNING" not in run.output


def test_a_report_is_its_own_baseline_through_limits_absences_and_batches(fleet):
    fleet.output = "brief"
    assert fleet.add("a", using(1)).add("b", using(2)).run(MEASURE, *REPORTS).code == 0

    run = fleet.add("a", using(3)).run(MEASURE, *AGAINST_ITSELF, "--limit", "a")
    assert before_and_now(fleet) == {"a": (1, 3), "b": (None, 2)}
    assert run.said("1.00 -> 3.00")

    (fleet.folder / "b.json").unlink()
    fleet.run(MEASURE, *AGAINST_ITSELF)
    assert before_and_now(fleet) == {"a": (3, 3), "b": (None, None)}

    play = {"hosts": "all", "gather_facts": False, "serial": 1, "roles": [MEASURE]}
    fleet.add("a", using(4)).add("b", using(5)).add("new", using(6))
    run = fleet.run(fleet.write("site.yml", [play]), *AGAINST_ITSELF)
    assert (run.code, before_and_now(fleet)) == (0, {"a": (3, 4), "b": (2, 5), "new": (None, 6)})
    assert run.said("reports/measure.json has no figures of this host. (new)")


def test_hosts_that_are_out_of_step_all_reach_the_report(fleet):
    play = {"hosts": "all", "gather_facts": False, "strategy": "free", "roles": [MEASURE]}
    run = fleet.add("a", using(1)).add("b", using(2)).run(fleet.write("site.yml", [play]), *REPORTS)
    assert (run.code, before_and_now(fleet)) == (0, {"a": (None, 1), "b": (None, 2)})


def test_a_damaged_baseline_measures_nothing_and_is_not_overwritten(fleet):
    file = fleet.folder / "reports/measure.json"
    file.parent.mkdir()
    file.write_text('{"version": 1, "hos')

    run = fleet.add("a", usage()).run(MEASURE, *AGAINST_ITSELF)

    assert (run.code, run.calls) == (2, [])
    assert run.said("coresplit_baseline reports/measure.json is not valid JSON")
    assert {path.name: path.read_text() for path in file.parent.iterdir()} == {"measure.json": '{"version": 1, "hos'}

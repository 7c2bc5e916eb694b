"""The default waves, the default stop and the soak, end to end."""

from support.planned_hosts import kubelet, restart, step, survey

CONVERGE = "coresplit.aio.converge"
LIFT = step("lift", state="lifted")


def forty_sites(fleet, **canary):
    """Twenty pairs and twenty single hosts. Most need no disruption, which takes fewer tasks."""
    for number in range(20):
        change = restart() if number in (0, 1, 19) else LIFT
        fleet.add(f"a{number}", survey(change), site=f"site{number}", **(canary if number == 0 else {}))
        fleet.add(f"b{number}", survey(change), site=f"site{number}").add(f"single{number}", survey(change))
    return fleet


def span(run, *hosts):
    calls = [call for host in hosts for call in run.writes(host)]
    return min(call["start"] for call in calls), max(call["end"] for call in calls)


def test_one_site_is_finished_first_and_an_unreachable_host_stops_nobody_else(fleet):
    run = forty_sites(fleet.add("gone", None)).run(CONVERGE)

    others = [name for name in fleet.hosts if name not in ("gone", "a0", "b0")]
    assert [name for name in fleet.hosts if not run.writes(name)] == ["gone"]
    assert run.said("Wave 1: a0; then b0 Wave 2: single0, a1, a2; then b1, single1, b2 Wave 3:")
    proof = [call for call in run.of("b0") if call["module"] == "cpu_split_info"][-1]
    assert span(run, "a0")[1] < span(run, "b0")[0] < proof["end"] < span(run, *others)[0]
    assert all(span(run, f"a{number}")[1] < span(run, f"b{number}")[0] for number in range(20))
    assert span(run, "single0")[1] < span(run, "single1")[0] < span(run, "single1")[1] < span(run, "single19")[0]


def test_a_canary_that_fails_leaves_all_others_unwritten(fleet):
    run = forty_sites(fleet, fails="kubelet_reserved").run(CONVERGE)

    assert (run.code, {call["host"] for call in run.calls if call["writes"]}) == (2, {"a0"})
    assert run.output.count("the rollout stopped, since the change failed at site0.") >= 58


def test_the_next_site_is_the_canary_when_the_first_is_held_at_its_turn(fleet):
    fleet.add("held", survey(restart()), site="x", rival={"run": "0", "host": "peer", "seconds_left": 9})
    fleet.add("peer", survey(), site="x").add("canary", survey(LIFT)).add("c", survey(LIFT)).add("d", survey(LIFT))

    run = fleet.run(CONVERGE, "-e", "coresplit_wave_sizes=1,100%")

    assert run.summary == {"done": ["canary", "c", "d"], "held": ["held"], "already right": ["peer"]}
    assert run.said("Wave 2 of 2: 1 host (canary). So far: 1 held.")
    assert run.said("Wave 2 of 2: 2 hosts (c, d). So far: 1 held, 1 done.")


def test_a_host_that_is_lost_while_it_waits_stops_nobody_else(fleet):
    cut_off = {"set_fact": {"ansible_host": "/absent"}, "delegate_to": "lost", "delegate_facts": True}
    fleet.add("first", survey(restart()), after_disruption=fleet.write("after.yml", [cut_off]))

    run = fleet.add("lost", survey(LIFT)).add("last", survey(LIFT)).run(CONVERGE)

    assert run.summary == {"done": ["first", "last"], "failed": ["lost"]}


def test_a_host_that_fails_its_soak_holds_its_peer_and_the_next_site(fleet):
    fleet.add("well", survey(LIFT))
    fleet.add("ill", {**survey(LIFT), "soaked": survey(kubelet=kubelet(healthy=False))}, site="x")
    fleet.add("peer", survey(LIFT), site="x").add("next", survey(LIFT))

    run = fleet.run(CONVERGE, "-e", "coresplit_soak_seconds=1")

    assert run.summary == {"done": ["well"], "held": ["peer", "next"], "failed": ["ill"]}
    proof, examination = run.of("well")[-2:]
    assert proof["end"] + 1 < examination["start"] < span(run, "ill")[0]
    assert run.writes("peer") == run.writes("next") == []
    assert run.said("The host failed its soak: its kubelet fails its health check.")

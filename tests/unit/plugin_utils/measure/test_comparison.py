import pytest
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure import comparison
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.lines import brief_lines, host_lines
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import bare
from support.measurements import consumer, disturbance, hostile_report, report, too_small
from support.reports import TIME


def culprits(host):
    return {each.owner: (*each.per_second.texts, each.state) for each in comparison.culprits(host)}


def words(lines):
    return [" ".join(line.split()) for line in lines]


def test_runs_of_different_lengths_are_compared_by_rate():
    before = report(seconds=10, disturbances=[disturbance("a", 3, 100), disturbance("a", 7, 100), disturbance("b")])
    now = report(before=before, disturbances=[disturbance("c", count=30), disturbance("a", count=600)])
    assert culprits(now) == {"c": ("0", "1", "new"), "a": ("20", "20", ""), "b": ("30", "0", "gone")}
    assert "task a on CPU 3: 20 a second, before 20 on CPU 3,7" in words(host_lines(now))


def test_a_run_that_could_not_have_seen_a_culprit_does_not_clear_it():
    seen = {"disturbances": [disturbance("a")]}
    assert culprits(report(before=report(**seen), isolated="2,6")) == {"a": ("10", "-", "not seen")}
    assert culprits(report(before=report(**seen, traced=True))) == {"a": ("10", "-", "not seen")}
    assert culprits(report(before=report(isolated=""), **seen)) == {"a": ("-", "10", "")}
    assert culprits(report(before=report(), **seen, traced=True)) == {"a": ("-", "10", "")}


def test_the_consumers_add_up_and_an_idle_hoarder_is_listed():
    busy = [consumer(f"{number}.service", 1 / number) for number in range(1, 30)]
    host = report(consumers=[*busy, consumer("hoarder.service", 0, memory_mi=4096)])
    rows = comparison.consumers(host)
    assert [row.owner for row in rows[9:]] == ["10.service", "hoarder.service", "19 others"]
    assert sum(row.cpu.now for row in rows) == pytest.approx(host["platform"]["cpu_used"])


def test_the_terminal_has_before_and_after():
    before = report(consumers=[consumer("old.service", 1.5, 1.0)], disturbances=[disturbance()])
    lines = words(host_lines(report(before=before)))
    assert "CPUs needed 2.50 0.70 -1.80" in lines
    assert "old.service 1.50 -> - 1.00 -> - 64 MiB -> -" in lines
    assert "gone agent.service (task, 10 a second)" in lines


def test_a_baseline_of_another_machine_with_the_same_name_is_pointed_out():
    notes = comparison.caveats(report(before=report(count=16, host={"name": "other"})))
    assert [("other" in note, "0-15" in note) for note in notes] == [(True, False), (False, True)]


def test_a_fleet_is_brief_and_starts_with_the_worst():
    hosts = [report(f"edge-{number}", disturbances=[disturbance()]) for number in range(100)]
    far = [bare(name, TIME, "unreachable", "No route") for name in "xy"]
    lines = words(brief_lines([*hosts, report("small", findings=[too_small()]), *far]))
    assert lines[0].startswith("== x, y: unreachable")
    assert lines[4].startswith("small undersized")
    assert "task agent.service, on edge-0, edge-1, edge-2 and 97 more" in lines
    assert len(lines) < 40


def test_lines_are_safe_and_fit_a_terminal():
    many = report(count=512, isolated="64-200", disturbances=[disturbance(f"{cpu}", cpu) for cpu in range(64, 200)])
    lines = [*host_lines(hostile_report()), *brief_lines([hostile_report()]), *host_lines(many)]
    assert [line for line in lines if not line.isprintable() or len(line) > 100] == []
    assert len(host_lines(many)) < 80

import re
import shutil
import subprocess
from html import unescape

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.metrics import as_metrics
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure import drawing
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.files import render
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import bare
from support import reports
from support.measurements import disturbance, hostile_report, hour, report
from support.reports import TIME

FAR = bare("far", TIME, "unreachable", "No route to host")


def page(*hosts):
    return render(hosts, TIME)["measure.html"]


def text(*hosts):
    return " ".join(unescape(re.sub("<[^>]*>", " ", page(*hosts).partition("</style>")[2])).split())


def series(metrics):
    return dict(line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))


def test_the_page_says_it_in_words():
    before = report(disturbances=[disturbance("old.service")], cores=3)
    said = text(report(before=before, disturbances=[disturbance(count=60)], history=[hour(TIME, 1.5)]), FAR)
    assert "coresplit_platform_cores: 1 coresplit_platform_memory: 1024Mi" in said
    assert "Cores advised 3 → 1" in said
    assert "agent.service new task 3 0 → 2 It ran there. Fix Confine it. old.service gone task 3 10 → 0" in said
    assert "Highest: 1.50, in the hour from 2026-01-02 03:04. Busiest then: kubelet.service" in said
    assert "This host was not measured. No route to host" in said


def test_every_cpu_is_drawn_once_and_a_disturbed_one_is_marked():
    source = page(report(count=512, nodes=8, platform="0-2", disturbances=[disturbance(cpu=7)]))
    cells = re.findall(r'<i class="(h[^"]*)" title="[^"]*">(\d+)', source)
    assert sorted(int(cpu) for _, cpu in cells) == list(range(512))
    assert [cpu for classes, cpu in cells if classes != "h3"] == ["7"]


def test_the_chart_leaves_a_gap_for_hours_with_no_record():
    history = [hour(f"2026-01-02T0{at}:00:00Z", cpus) for at, cpus in ((1, 1.0), (2, 4.0), (5, 0.0))]
    cpu, memory = drawing.charts(report(history=history))
    assert (cpu.hours, cpu.path) == (5, "M0 200V160h1V40h1V200M4 200V200h1V200")
    assert (cpu.limit, cpu.peak_place, cpu.ticks[1]) == (("2", 40), (30, 80), ("02:00", 20))
    assert list(memory.levels) == ["0", "512 MiB", "1 GiB", "1.5 GiB", "2 GiB", "2.5 GiB"]


def test_a_capture_has_its_history_and_no_figure_that_needs_a_sample():
    live = report(isolated="")
    platform = {**live["platform"], **dict.fromkeys(("cpu_used", "cpu_waiting", "cpu_demand"))}
    copy = {**live, "root": "a.tar.gz", "seconds": 0, "platform": platform, "history": [hour(TIME, 1.5)]}
    said = text(copy)
    assert "Read from a.tar.gz. CPUs needed - " in said
    assert "kubelet.service - - 200 MiB" in said
    assert "Highest: 1.50" in said
    assert "coresplit_consumer_cpus" not in render([copy], TIME)["measure.prom"]


def test_awkward_text_stays_text_and_the_page_needs_no_network():
    source = page(hostile_report(), FAR)
    assert not re.search(r'<script|url\(|@import|https?:|(src|href)="[^#]', source)
    assert source.replace("\n", "").isprintable()


def test_metrics():
    values = series(render([report("a", disturbances=[disturbance()]), FAR], TIME)["measure.prom"])
    assert values.items() >= {
        ('coresplit_measure_status{host="a",status="disturbed"}', "1"),
        ('coresplit_platform_load_cpus{host="a",state="needed"}', "0.7"),
        ('coresplit_advised_platform_memory_bytes{host="a"}', str(1 << 30)),
        ('coresplit_dedicated_cpu_events_per_second{host="a",cpu="3",source="ticks"}', "250.0"),
        ('coresplit_dedicated_cpu_wait_ratio{host="a",cpu="3"}', "0.0005"),
        ('coresplit_disturbance_events_per_second{host="a",cpu="3",kind="task",owner="agent.service"}', "10.0"),
    }
    of_far = {name.partition("{")[0] for name in values if '"far"' in name}
    assert of_far == {"coresplit_measure_status", "coresplit_measure_timestamp_seconds"}


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")
def test_promtool_accepts_the_metrics_beside_the_audits():
    both = render([hostile_report(), report(), FAR], TIME)["measure.prom"] + as_metrics(reports.every_status())
    done = subprocess.run(["promtool", "check", "metrics"], input=both, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr

import json
import shutil
import subprocess

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.metrics import as_metrics
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import bare
from support.reports import ROLE_FILES, TIME, every_status, finding, hostile_report, pooled, report

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


def samples(*reports):
    return [line.rsplit(" ", 1) for line in as_metrics(reports).splitlines() if not line.startswith("#")]


def promtool(*arguments, text=""):
    done = subprocess.run(["promtool", *map(str, arguments)], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_values():
    pod = {"namespace": "web", "name": "busy", "periods": 200, "throttled_periods": 50}
    values = dict(samples(report("a", findings=[finding()], throttled=[pod])))
    assert values.items() >= {
        ('coresplit_audit_status{host="a",status="failed"}', "1"),
        ('coresplit_audit_status{host="a",status="healthy"}', "0"),
        ('coresplit_audit_timestamp_seconds{host="a"}', "1767323045"),
        ('coresplit_findings{host="a",severity="error"}', "1"),
        ('coresplit_finding{host="a",id="pods-confined-to-platform",severity="error"}', "1"),
        ('coresplit_unchecked{host="a"}', "0"),
        ('coresplit_cpus{host="a",function="application"}', "6"),
        ('coresplit_allocatable_cpus{host="a",state="planned"}', "6"),
        ('coresplit_allocatable_memory_bytes{host="a",state="current"}', str(34511484 * 1024)),
        ('coresplit_pod_throttled_ratio{host="a",namespace="web",pod="busy"}', "0.25"),
    }


def test_an_unreachable_host_does_not_claim_zero_findings():
    names = {series.partition("{")[0] for series, _ in samples(bare("a", TIME, "unreachable", ""))}
    assert names == {"coresplit_audit_status", "coresplit_audit_timestamp_seconds"}


def test_awkward_names_are_escaped_and_never_repeat_a_series():
    series = [name for name, _ in samples(hostile_report())]
    assert len(series) == len(set(series))
    assert samples(report('a"\\\n'))[0][0] == r'coresplit_audit_status{host="a\"\\\\n",status="failed"}'


@needs_promtool
def test_promtool_accepts_the_metrics():
    promtool("check", "metrics", text=as_metrics([*every_status(), hostile_report()]))


@needs_promtool
def test_the_sample_alerts_fire_on_real_metrics(tmp_path):
    hosts = [{**host, "time": "1970-01-01T00:00:00Z"} for host in every_status()]

    def firing(hours, alert, names):
        labels = [f'{{host="{name}"}}' if name else "{}" for name in names]
        return {
            "expr": f'count by (host) (ALERTS{{alertname="Coresplit{alert}",alertstate="firing"}})',
            "eval_time": f"{hours}h",
            "exp_samples": [{"labels": each, "value": 1} for each in labels],
        }

    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{value}+0x240"} for series, value in samples(*hosts)],
        "promql_expr_test": [
            firing(1, "AuditFailed", ["failed"]),
            firing(3, "HostNotAudited", ["unreachable", "refused", "unchecked"]),
            firing(2, "AuditStale", []),
            firing(4, "AuditStale", [host["name"] for host in hosts]),
            firing(4, "AuditMissing", []),
            firing(7, "AuditMissing", [None]),
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ROLE_FILES / "alerts.yml")], "tests": [test]}))
    promtool("check", "rules", ROLE_FILES / "alerts.yml")
    promtool("test", "rules", tmp_path / "test.yml")


def test_pools_are_counted_with_the_cpus_that_their_pods_stray_to():
    lines = as_metrics([report(**pooled(platform_usage="0-1,4-5"))]).splitlines()
    assert [line for line in lines if 'pool="platform"' in line] == [
        f'coresplit_pool_{name}{{host="edge-1",pool="platform"}} 2' for name in ("cpus", "pods", "stray_cpus")
    ]

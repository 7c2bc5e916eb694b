import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent import self_audit
from ansible_collections.coresplit.aio.plugins.module_utils._engine import audit, info, state
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock
from support.cases import trapped_pods
from support.low_latency import call

METRICS = "/var/lib/prometheus/node-exporter/coresplit.prom"


def test_it_prints_errors_and_warnings_by_id_and_writes_the_metrics(tree, capsys):
    self_audit.run(trapped_pods(tree).machine(), METRICS)

    assert "pods-confined-to-platform: Pods are confined to CPUs 0-1" in capsys.readouterr().out
    assert 'coresplit_audit_status{host="controller-0",status="failed"} 1\n' in tree.read(METRICS)


def test_a_host_that_cannot_be_judged_is_not_called_healthy(tree, capsys):
    self_audit.run(tree.machine(), METRICS)

    assert capsys.readouterr().out.startswith("refused: ")
    assert 'status="refused"} 1\n' in tree.read(METRICS)
    assert "coresplit_findings" not in tree.read(METRICS)


def test_an_audit_that_a_run_overtakes_says_nothing(tree, capsys, monkeypatch):
    def begin_a_run(*arguments, read=info.run):
        facts = read(*arguments)
        tree.write(lock.STAMP, "another run")
        return facts

    monkeypatch.setattr(info, "run", begin_a_run)

    with pytest.raises(SystemExit):
        self_audit.run(trapped_pods(tree).machine(), "/metrics.prom")

    assert (capsys.readouterr().out, tree.path("/metrics.prom").exists()) == ("", False)


def test_a_host_whose_findings_are_all_ignored_is_healthy(tree, capsys, monkeypatch):
    def as_a_live_host(session, options, read=info.run):
        return {**read(session, options), "unchecked": [] if options["sample_seconds"] else ["No sample was taken."]}

    monkeypatch.setattr(info, "run", as_a_live_host)
    machine = trapped_pods(tree).machine()
    ignored = [name.replace("-", "_").upper() for name in audit.finding_ids()]
    call(state.run, machine, {"declaration": {"metrics_file": METRICS, "ignore_findings": ignored}})

    self_audit.run(machine, METRICS)

    assert 'status="healthy"} 1\n' in tree.read(METRICS)
    assert (capsys.readouterr().out, "coresplit_finding{" in tree.read(METRICS)) == ("", False)

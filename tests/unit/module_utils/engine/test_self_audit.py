from ansible_collections.coresplit.aio.plugins.module_utils._engine import self_audit
from support.cases import trapped_pods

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

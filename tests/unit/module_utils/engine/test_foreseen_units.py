"""A plan from a copy of a host shows the units that a run would install and remove."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._engine import state
from support.cases import audit, capture
from support.low_latency import RIGHT, call, host

UNITS = "/etc/systemd/system"
PLAIN = {**RIGHT, "manage": ["kubelet", "irqs"], "watch": False}


@pytest.fixture
def files(tree, tmp_path):
    host(tree)

    def of_plan(**options):
        (tmp_path / "host.tar.gz").write_bytes(capture(tree.root))
        steps = (step for step in audit(tmp_path / "host.tar.gz", **options)["steps"] if step["stage"] == "state")
        entries = (entry for step in steps for entry in step["diff"] if entry["after_header"].startswith("/"))
        return {entry["after_header"].rpartition("/")[2]: entry["after"].strip() for entry in entries}

    return of_plan


def test_a_first_run_installs_them_all(files):
    names = ["coresplit.service", "coresplit-recover.service", "coresplit-hugepages.service", "boot.pyz"]
    assert files(**PLAIN, hugepages={"2Mi": 8}) == dict.fromkeys(names, "(created)")


def test_a_later_run_shows_only_what_comes_or_goes(tree, files):
    call(state.run, tree.machine(), {"declaration": PLAIN})
    assert files() == {}
    assert files(watch=True) == {"coresplit-watch.service": "(created)"}

    call(state.run, tree.machine(), {"declaration": {**PLAIN, "watch": True}})
    assert files(watch=False) == {"coresplit-watch.service": "(removed)"}


def test_a_unit_that_the_captured_host_lacks_is_installed_again(tree, files):
    call(state.run, tree.machine(), {"declaration": {**PLAIN, "watch": True}})
    tree.write(f"{UNITS}/coresplit.service").write(f"{UNITS}/coresplit-recover.service")
    assert files() == {"coresplit-watch.service": "(created)"}

"""Each module's examples, in order. The modules share one guest."""

import pytest
from support.examples import run_examples
from support.playbooks import CHECKOUT

# The undo takes back what the others did, and the kubelet's last example fails the lab's Guaranteed pod.
LAST = ("cpu_split_state", "kubelet_reserved")
MODULES = [
    *sorted({path.stem for path in (CHECKOUT / "plugins/modules").glob("[!_]*.py")} - {*LAST, "boot_arguments"}),
    *LAST,
]


@pytest.fixture(scope="module", autouse=True)
def what_the_examples_name(guest, controller):
    guest.run("systemd-run --unit=rsyslog.service sleep infinity && systemd-run --uid=backup sleep infinity")
    archive = controller.module("cpu_split_info", {"capture": True})["archive"]
    guest.run("base64 --decode > /var/tmp/edge-17.tar.gz", stdin=archive)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_work(module, guest, tmp_path):
    results = run_examples(module, guest, tmp_path)

    reading = {name for name in results if "change nothing" in name or module.endswith("_info")}
    changed = {name for name, result in results.items() if result.get("changed")}
    assert not changed & reading
    assert changed or reading == set(results)

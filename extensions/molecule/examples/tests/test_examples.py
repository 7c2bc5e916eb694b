"""Each module's examples, in order. The modules share one guest."""

import json
import re

import pytest
import yaml
from support.playbooks import CHECKOUT

# An undo would need consent once the kubelet's examples have changed its policy.
LAST = ("cpu_split_state", "kubelet_reserved")
MODULES = [*sorted({path.stem for path in (CHECKOUT / "plugins/modules").glob("*.py")} - set(LAST)), *LAST]


def examples(module):
    source = (CHECKOUT / f"plugins/modules/{module}.py").read_text()
    return yaml.safe_load(re.search(r'^EXAMPLES = r"""(.*?)"""', source, re.MULTILINE | re.DOTALL)[1])


@pytest.fixture(scope="module", autouse=True)
def what_the_examples_name(guest, controller):
    guest.run("systemd-run --unit=rsyslog.service sleep infinity && systemd-run --uid=backup sleep infinity")
    archive = controller.module("cpu_split_info", {"capture": True})["archive"]
    guest.run("base64 --decode > /var/tmp/edge-17.tar.gz", stdin=archive)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_work(module, controller, tmp_path):
    tasks = examples(module)
    assert [task["name"] for task in tasks if "delegate_to" in task] == [], "These would leave the guest."
    play = {"hosts": "coresplit", "gather_facts": False, "ignore_errors": True, "tasks": tasks}
    (tmp_path / "examples.json").write_text(json.dumps([play]))

    run = controller.run(tmp_path / "examples.json").succeeded()

    results = dict(zip((task["name"] for task in tasks), run.tasks, strict=True))
    assert {name: task.result.get("msg") for name, task in results.items() if task.failed} == {}
    reading = {name for name in results if "change nothing" in name or module.endswith("_info")}
    changed = {name for name, task in results.items() if task.result.get("changed")}
    assert not changed & reading
    assert changed or reading == set(results), run.output

"""Running the examples of a module's documentation."""

import json
import re

import yaml
from lab.controller import Controller
from lab.reboots import run_through_trips

from support.playbooks import CHECKOUT


def run_examples(module, guest, folder):
    """The results, by task name. None may fail."""
    source = (CHECKOUT / f"plugins/modules/{module}.py").read_text()
    tasks = yaml.safe_load(re.search(r'^EXAMPLES = r"""(.*?)"""', source, re.MULTILINE | re.DOTALL)[1])
    assert [task["name"] for task in tasks if "delegate_to" in task] == [], "These would leave the guest."
    play = {"hosts": "coresplit", "gather_facts": False, "ignore_errors": True, "tasks": tasks}
    (folder / "examples.json").write_text(json.dumps([play]))

    run = run_through_trips(guest, lambda: Controller(guest).start(folder / "examples.json"))[-1].succeeded()

    results = dict(zip((task["name"] for task in tasks), run.tasks, strict=True))
    assert {name: task.result.get("msg") for name, task in results.items() if task.failed} == {}
    return {name: task.result for name, task in results.items()}

"""A role's steps are ordinary tasks, so a play's module_defaults and its callbacks see them."""

import json

from support.guests import MEMORY

PLAY = {
    "hosts": "coresplit",
    "gather_facts": False,
    "module_defaults": {"group/coresplit.aio.all": {"allow": ["pod_move"]}},
    "roles": ["coresplit.aio.quota"],
    "tasks": [{"ansible.builtin.debug": {"msg": "{{ ansible_facts.cpu_split_layout.platform }}"}}],
}


def test_the_groups_defaults_reach_each_module_that_has_work(fresh_guest, controller, tmp_path):
    (tmp_path / "site.json").write_text(json.dumps([PLAY]))
    declaration = {**MEMORY, "coresplit_platform_cores": 1, "coresplit_cfs_quota": "disabled"}

    run = controller.run(tmp_path / "site.json", declaration).succeeded()

    calls = [task for task in run.tasks if task.ran_on_host]
    assert [(task.action, task.result["changed"]) for task in calls] == [("cfs_quota", True), ("cpu_split_state", True)]
    assert [task.result["invocation"]["module_args"]["allow"] for task in calls] == [["pod_move"]] * 2
    assert run.tasks[-1].result["msg"] == "0-1"

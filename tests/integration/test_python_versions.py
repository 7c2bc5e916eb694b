"""The modules as Ansible ships them, on the Python in CORESPLIT_HOST_PYTHON. `make matrix` names the oldest."""

import json
import os
import sys

from support.children import child, masks_of
from support.playbooks import CHECKOUT, ansible_playbook

# Each of the others is given something that it refuses, which shows that it loads and changes nothing here.
REFUSED = {
    "cfs_quota": ({}, "No pod is selected"),
    "cgroup_cpuset": ({"cgroups": [{"cpus": "0"}]}, "does not name one cgroup"),
    "cpu_split_state": ({"declaration": {"nonsense": 1}}, "unknown key"),
    "irq_affinity": ({"cpus": "nonsense"}, "cpus|/proc/irq"),
    "kubelet_reserved": ({"timeout": 0}, "timeout 0"),
}


def test_every_module_runs(tmp_path):
    cpu = min(os.sched_getaffinity(0))
    with child(threads=3) as pid:
        tasks = [
            {"coresplit.aio.cpu_affinity": {"pids": [pid], "cpus": cpu}},
            {
                "coresplit.aio.cpu_split_info": {"root": str(CHECKOUT / "tests/preview/controller-0.tar.gz")},
                "register": "result",
                "failed_when": "result.layout.platform != '0-1' or not result.steps",
            },
            *(
                {
                    f"coresplit.aio.{name}": options,
                    "check_mode": True,
                    "register": "result",
                    "failed_when": f"result.msg is not search('{message}')",
                }
                for name, (options, message) in REFUSED.items()
            ),
        ]
        python = os.environ.get("CORESPLIT_HOST_PYTHON") or sys.executable
        play = {"hosts": "localhost", "gather_facts": False, "vars": {"ansible_python_interpreter": python}}
        (tmp_path / "play.json").write_text(json.dumps([{**play, "tasks": tasks}]))
        done = ansible_playbook(tmp_path, "play.json")
        assert done.returncode == 0, done.stdout
        assert masks_of(pid) == {(cpu,)}

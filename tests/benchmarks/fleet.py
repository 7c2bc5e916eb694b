"""The audit of a fleet, from captures, on the controller."""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from support.playbooks import CHECKOUT, ansible_playbook

from .harness import ratio, row

HOSTS = 200
PING = [{"hosts": "coresplit", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]


@row("audit of 200 hosts from captures, against one ping on the same 200", at_most=2.5)
def audit():
    variables = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "coresplit_root": str(CHECKOUT / "tests/preview/controller-0.tar.gz"),
    }
    with tempfile.TemporaryDirectory() as folder:
        hosts = {f"edge-{number}": {} for number in range(HOSTS)}
        Path(folder, "inventory.json").write_text(json.dumps({"coresplit": {"hosts": hosts, "vars": variables}}))
        Path(folder, "ping.json").write_text(json.dumps(PING))

        def play(playbook, sign):
            done = ansible_playbook(folder, "--inventory", "inventory.json", playbook)
            assert done.stdout.count(sign) >= HOSTS, done.stdout[-2000:]

        audited, pinged = (
            partial(play, "coresplit.aio.audit", "daemons-off-platform"),
            partial(play, "ping.json", "ok=1"),
        )
        return ratio(audited, pinged, clock=time.monotonic, repeats=1)

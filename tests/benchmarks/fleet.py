"""The audit of a fleet, from captures, on the controller."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from .harness import ratio, row

HOSTS = 200
TESTS = Path(__file__).resolve().parents[1]
PING = [{"hosts": "coresplit", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]


@row("audit of 200 hosts from captures, against one ping on the same 200", at_most=2.5)
def audit():
    variables = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "coresplit_root": str(TESTS / "preview/controller-0.tar.gz"),
    }
    with tempfile.TemporaryDirectory() as folder:
        hosts = {f"edge-{number}": {} for number in range(HOSTS)}
        Path(folder, "inventory.json").write_text(json.dumps({"coresplit": {"hosts": hosts, "vars": variables}}))
        Path(folder, "ping.json").write_text(json.dumps(PING))

        def play(playbook, sign):
            done = subprocess.run(
                [Path(sys.executable).with_name("ansible-playbook"), "--inventory", "inventory.json", playbook],
                cwd=folder,
                env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(TESTS.parent / ".ansible/collections")},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            assert done.stdout.count(sign) >= HOSTS, done.stdout[-2000:] + done.stderr

        audited, pinged = (
            partial(play, "coresplit.aio.audit", "daemons-off-platform"),
            partial(play, "ping.json", "ok=1"),
        )
        return ratio(audited, pinged, clock=time.monotonic, repeats=1)

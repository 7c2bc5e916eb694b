"""ansible-playbook, run apart from whatever settings this machine or the test runner has."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def ansible_playbook(folder, *arguments, collections=CHECKOUT / ".ansible/collections", under=(), **environment):
    return subprocess.run(
        [*under, sys.executable, "-m", "ansible", "playbook", *arguments],
        cwd=folder,
        env={
            **{name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
            "ANSIBLE_COLLECTIONS_PATH": str(collections),
            "ANSIBLE_HOME": str(Path(folder, "home")),
            "ANSIBLE_NOCOLOR": "1",
            **environment,
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )

"""Reaches a stand-in host, which `ansible_host` names by its file. Without the file, the host is unreachable."""

import os
import subprocess
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: stand_in
short_description: Reach a stand-in host
description: For tests.
options:
  file:
    description: The host's JSON file.
    vars: [{name: ansible_host}]
"""


class Connection(ConnectionBase):
    transport = "stand_in"

    def _connect(self):
        if not os.path.exists(self.get_option("file")):
            raise AnsibleConnectionFailure("No route to host")
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        self._connect()
        extra = {"STAND_IN_HOST": self.get_option("file"), "STAND_IN_BECOME": str(self.become is not None)}
        done = subprocess.run(cmd, shell=True, capture_output=True, env={**os.environ, **extra}, check=False)
        return done.returncode, done.stdout, done.stderr

    def put_file(self, in_path, out_path):
        content = Path(in_path).read_bytes()
        if b"ansiballz" in content.lower():
            raise AnsibleError("Only stand-in modules may run here: a real one would change this machine.")
        Path(out_path).write_bytes(content)

    def fetch_file(self, in_path, out_path):
        raise AnsibleError("A stand-in host has no files.")

    def close(self):
        self._connected = False

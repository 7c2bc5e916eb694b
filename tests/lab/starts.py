"""Runs inside a guest: starts a kubelet on each configuration, and prints why it refused, or null if it did not."""

import json
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Every release logs this once its container manager, and so the CPU and memory managers, have started.
STARTED = "Starting Kubelet Plugin Manager"
# A folder of its own, since some of the kubelet's sockets ignore --root-dir.
START = (
    'mount --bind "$1" /var/lib/kubelet && exec timeout --signal KILL 120 "$0" --config=/var/lib/kubelet/config.yaml '
    "--container-runtime-endpoint=unix:///run/containerd/containerd.sock"
)


def refusal(program: str, config: str) -> str | None:
    folder = tempfile.mkdtemp(dir="/var/tmp")
    Path(folder, "config.yaml").write_text(config)
    command = ["unshare", "--mount", "sh", "-c", START, program, folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as kubelet:
        lines = []
        for line in kubelet.stderr or ():
            if STARTED in line:
                kubelet.send_signal(signal.SIGALRM)  # That has `timeout` end it now.
                return None
            lines.append(line)
    if kubelet.returncode < 0:
        raise RuntimeError(f"The kubelet neither started nor refused:\n{config}\n{''.join(lines[-5:])}")
    return next((line for line in reversed(lines) if line.startswith(("E", "F"))), "".join(lines[-2:]))


if __name__ == "__main__":
    configs = json.loads(Path(sys.argv[2]).read_text())
    with ThreadPoolExecutor(2) as pool:
        print(json.dumps(list(pool.map(lambda config: refusal(sys.argv[1], config), configs))))

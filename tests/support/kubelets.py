"""Trees with a kubelet in them, and a systemctl that starts a stand-in for it."""

import json
import shutil

from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet import module as reserved
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import CONSENTS
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import locate
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

from support import kubelet_settings

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
CONFIG = "/var/lib/kubelet/config.yaml"
EXTRA = "/etc/default/kubelet"
CHECKPOINT = "/var/lib/kubelet/cpu_manager_state"
UNIT = "/etc/systemd/system/kubelet.service"
KUBEADM_DROP_IN = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"


def kubeadm_files(config="", extra=""):
    return {
        "/usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\n",
        KUBEADM_DROP_IN: (
            f'[Service]\nEnvironment="KUBELET_CONFIG_ARGS=--config={CONFIG}"\n'
            f"EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\nEnvironmentFile=-{EXTRA}\nExecStart=\n"
            "ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n"
        ),
        "/var/lib/kubelet/kubeadm-flags.env": 'KUBELET_KUBEADM_ARGS="--node-ip=10.0.0.1"\n',
        CONFIG: HEAD + config,
        EXTRA: f"# Ours.\nKUBELET_EXTRA_ARGS={extra}\n",
    }


def cpu_state(policy="static", shared="0-7", **entries):
    assigned = {uid: {"main": cpus} for uid, cpus in entries.items()}
    return json.dumps({"policyName": policy, "defaultCpuSet": shared, "entries": assigned})


class KubeletHost:
    """Eight CPUs and 16 GiB. What the stand-in does is kept in files, since a forked worker drives it."""

    def __init__(self, tree, files, name="kubelet", command=None):
        self.tree = tree.cpus().memory()
        self.name, self.command = name, command
        self.arguments = lambda: kubelet_settings.arguments(tree)  # For another launcher, replace it.
        self.version = "1.34.3"
        self.on_start = lambda settings: None  # Returns "exits" or "hangs" for a start that goes wrong.
        self.state_when_down = "failed"
        self._log = tree.root.parent / "commands"
        self._log.write_text("")
        for path, text in files.items():
            tree.write(path, text)

    @property
    def machine(self):
        return self.tree.machine(respond=self._respond)

    @property
    def kubelet(self):
        return locate.read_kubelet(self.machine, None)

    @property
    def commands(self):
        return self._log.read_text().splitlines()

    @property
    def starts(self):
        return [command for command in self.commands if "start " in command and "coresplit" not in command]

    def files(self):
        """All but what running leaves behind."""
        passing = ("/proc/", "/run/", "/sys/", record.PATH)
        return {path: data for path, data in self.tree.snapshot().items() if not path.startswith(passing)}

    def plan(self, **args):
        return reserved.plan(self.machine, observe(self.machine), args)

    def run(self, check_mode=False, **params):
        self.session = Session(self.machine, check_mode=check_mode)
        try:
            return reserved.run(self.session, params)
        finally:
            self.session.unlock()

    def undo(self, allow=tuple(CONSENTS), recording=False):
        self.session = Session(self.machine)
        self.session.recording = recording
        try:
            reserved.undo(self.session, observe(self.machine), record.load(self.machine), allow)
        finally:
            self.session.unlock()

    def stop(self):
        for folder in self.tree.path("/proc").glob("[0-9]*"):
            shutil.rmtree(folder)
        return self

    def start(self):
        words = self.command or self.arguments()
        settings = kubelet_settings.settings(self.stop().tree, words)
        trouble = self.on_start(settings)
        if trouble == "exits":
            return self
        command = ["/usr/bin/kubelet", *words] if self.name == "kubelet" else [self.name]
        self.tree.process(100 + len(self.commands), self.name, "0-7", command=self.command or command)
        checkpoint = f"{settings.root_dir}/cpu_manager_state"
        if trouble != "hangs" and not self.tree.path(checkpoint).exists():
            shared = CpuSet(range(8)) - CpuSet.parse(settings.reserved_cpus if settings.strict_reservation else "")
            text = cpu_state(settings.cpu_policy, str(shared) if settings.cpu_policy == "static" else "")
            self.tree.write(checkpoint, text)
        return self

    def _respond(self, command):
        with self._log.open("a") as log:
            log.write(" ".join(command) + "\n")
        action = command[1] if command[0] == "systemctl" else command[0].removeprefix("pmon-")
        if action == "stop":
            self.stop()
        elif action in ("start", "restart") and "coresplit.service" not in command:
            self.start()
        answers = {
            "show": "SubState=auto-restart\nNeedDaemonReload=no\n",
            "is-active": self.state_when_down,
            "journalctl": 'I0101 starting\nE0101 run.go:72] "command failed" err="no such luck"\n',
        }
        return answers.get(action, f"Kubernetes v{self.version}\n" if "--version" in command else "").encode()

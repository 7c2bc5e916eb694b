"""What a real kubelet would start with. It shares no code with the collection, so that a test can tell them apart."""

import re
import shlex
from dataclasses import dataclass

import yaml

UNIT_FOLDERS = ("/usr/lib/systemd/system", "/etc/systemd/system")
SNAP_ARGUMENTS = "/var/snap/microk8s/current/args/kubelet"


@dataclass(frozen=True)
class Started:
    cpu_policy: str
    reserved_cpus: str
    strict_reservation: bool
    root_dir: str


def arguments(tree):
    """Those that the kubelet's launcher gives it."""
    if tree.path(SNAP_ARGUMENTS).exists():
        return shlex.split(tree.read(SNAP_ARGUMENTS).replace("${SNAP_COMMON}", "/var/snap/microk8s/common"), True)
    for name in ("k3s", "rke2"):
        if tree.path(f"/etc/rancher/{name}").exists() or tree.path(f"/var/lib/rancher/{name}").exists():
            return _rancher_arguments(tree, name)
    return unit_arguments(tree, "kubelet.service")


def unit_arguments(tree, unit):
    main = [path for folder in UNIT_FOLDERS if (path := tree.path(f"{folder}/{unit}")).exists()][-1:]
    drop_ins = {path.name: path for folder in UNIT_FOLDERS for path in tree.path(f"{folder}/{unit}.d").glob("*.conf")}
    lines = [line for path in [*main, *map(drop_ins.get, sorted(drop_ins))] for line in _assignments(path)]
    variables = dict(word.split("=", 1) for key, text in lines if key == "Environment" for word in shlex.split(text))
    for path in (text.lstrip("-") for key, text in lines if key == "EnvironmentFile"):
        variables.update((name, text.strip("\"'")) for name, text in _assignments(tree.path(path)))
    words = []
    for word in shlex.split(dict(lines).get("ExecStart", "")):
        if re.fullmatch(r"\$\w+", word):
            words += shlex.split(variables.get(word[1:], ""))
        else:
            words.append(re.sub(r"\$\{(\w+)\}", lambda match: variables.get(match[1], ""), word))
    return words[next((index for index, word in enumerate(words) if word.startswith("-")), len(words)) :]


def settings(tree, words):
    """Flags win over drop-ins, and those over the file."""
    flags = dict(re.findall(r"\0--([\w-]+)(?:[=\0](?!--)([^\0]*))?", "".join(f"\0{word}" for word in words)))
    paths = [tree.path(flags["config"])] if "config" in flags else []
    paths += sorted(tree.path(flags["config-dir"]).rglob("*.conf")) if "config-dir" in flags else []
    fields, options = {}, {}
    for path in paths:
        fields.update(content := _yaml(path))
        options.update(content.get("cpuManagerPolicyOptions") or {})
    options.update(re.findall(r"([\w-]+)=(\w+)", flags.get("cpu-manager-policy-options", "")))
    return Started(
        cpu_policy=flags.get("cpu-manager-policy", fields.get("cpuManagerPolicy")) or "none",
        reserved_cpus=str(flags.get("reserved-cpus", fields.get("reservedSystemCPUs", ""))),
        strict_reservation=options.get("strict-cpu-reservation") == "true",
        root_dir=flags.get("root-dir", "/var/lib/kubelet"),
    )


def _assignments(path):
    text = path.read_text().replace("\\\n", " ") if path.exists() else ""
    return [(name, value.strip()) for name, value in re.findall(r"(?m)^(\w+)=(.*)$", text)]


def _yaml(path):
    return (yaml.safe_load(path.read_text().replace("\t", " ")) if path.exists() else None) or {}


def _rancher_arguments(tree, name):
    folder, given = tree.path(f"/etc/rancher/{name}"), []
    for content in map(_yaml, [folder / "config.yaml", *sorted(folder.glob("config.yaml.d/*.yaml"))]):
        given = [*content.get("kubelet-arg", given), *content.get("kubelet-arg+", [])]
    agent = f"/var/lib/rancher/{name}/agent"
    drop_ins = [f"config-dir={agent}/etc/kubelet.conf.d"] if tree.path(f"{agent}/etc/kubelet.conf.d").exists() else []
    return [f"--{each}" for each in (f"kubeconfig={agent}/kubelet.kubeconfig", *drop_ins, *given)]

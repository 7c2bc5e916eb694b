# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a capture keeps of each kind of text. All are allow-lists: a secret can have any name."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._core.tuning import PLACING_KEYS, RIVAL_KEYS
from .._formats import envfile, flags, unitfile
from .._host.distributions.base import Redactor
from .._host.distributions.reading import WRAPPERS, argument
from .._host.distributions.registry import DISTRIBUTIONS, PROCESS_NAMES
from .._host.kubelet.fields import BY_FLAG, FIELDS, REDACTED, SWITCHES, is_usable
from .._host.kubelet.state import EXTRA_ARGS, KUBELET_ARG
from .._system.unit_cpus import mask_command

_MALFORMED = [[REDACTED]]  # As wrong for every field as what it replaces, which may be anything.
_LOCATING = ("config", "config-dir", "kubeconfig", "root-dir", "kubelet-args-file")
_NAMING = ("hostname-override", "container-runtime")
_OWN_OPTIONS = [name for each in DISTRIBUTIONS for name in each.own_options]
_FLAGS = frozenset((*BY_FLAG, *_LOCATING, *_NAMING, *_OWN_OPTIONS, *WRAPPERS, "banirq", "banmod", "policyscript"))
_FIELDS = frozenset((*FIELDS, "apiVersion", "kind", "mergeDefaultEvictionSettings", "podLogsDir"))
_RESOURCE_KEYS = ("CPUAffinity", "AllowedCPUs", "AllowedMemoryNodes", "CPUQuota", "MemoryMin")
_UNIT_KEYS = (*_RESOURCE_KEYS, "EnvironmentFile", "Slice", "Restart")
_OWN_VARIABLES = [name for each in DISTRIBUTIONS for name in each.own_variables]
_VARIABLES = ("IRQBALANCE_BANNED_CPUS", "IRQBALANCE_BANNED_CPULIST", "CORESPLIT_BANNED_IRQS", *_OWN_VARIABLES)
_TUNED_KEYS = "|".join(map(re.escape, ("include", *PLACING_KEYS, *RIVAL_KEYS)))
_BOOT_ARGUMENTS = re.compile(
    r"(?:isolcpus|nohz[_-]full|rcu[_-]nocbs|irqaffinity|kthread_cpus|systemd\.cpu[_-]affinity)(?:=|$)|--$"
    r"|(?:default_)?hugepagesz?="
    r"|BOOT_IMAGE=[\w/(),.+@-]*$|initrd=\\[\w\\.+-]*$|nosm[tp](?:=force)?$|(?:maxcpus|nr[_-]cpus|possible[_-]cpus)="
    r"|systemd\.wants=coresplit-trial"
)
_PROGRAMS = "|".join(sorted(PROCESS_NAMES | {each.program for each in DISTRIBUTIONS if each.program}))
_COMMAND_WORD = re.compile(rf"\$\w+|\$\{{\w+\}}|server|agent|worker|controller|run|exec|(?:/[\w./-]*/)?(?:{_PROGRAMS})")


def command_line(text: str) -> str:
    """The kubelet's, from /proc. A program that sets its own title leaves it as one word."""
    text = text.rstrip("\0\n")
    return "".join(f"{word}\0" for word in _command(text.split("\0") if "\0" in text else flags.split(text)))


def variables_in_flags(texts: Iterable[str]) -> set[str]:
    """The variables that the kept flags take their values from."""
    uses = (use for text in texts for use in re.findall(r"--([\w-]+)=(\S*\$\S+)", text))
    return {name for flag, value in uses if flag in _FLAGS for name in re.findall(r"\$\{?(\w+)", value)}


def environment_file(text: str, path: str, wanted: Collection[str]) -> str:
    kept = _variables(envfile.parse(text, path), wanted)
    # A line that systemd drops is a finding. A byte order mark counts only at the start.
    dropped = [
        f"{prefix}{' ' * prefix.isalpha()}{name}={REDACTED}\n"
        for prefix, name, value in envfile.ignored(text, path)
        if value.strip()
    ]
    return "".join([*dropped, *(f"{name}={_quote(value)}\n" for name, value in kept.items())])


def flag_file(text: str) -> str:
    return "".join(f"{_quote(word)}\n" for word in _arguments(flags.split(text)))


def unit_file(text: str, path: str, wanted: Collection[str]) -> str:
    lines, current = [], ""
    for section, key, value in unitfile.parse(text, path):
        kept = _unit_value(key, value, wanted)
        if kept is not None:
            lines += [f"{key}={kept}\n"] if section == current else [f"[{section}]\n", f"{key}={kept}\n"]
            current = section
    return "".join(lines) or "[Unit]\n"  # An empty file would mask the unit.


def tuned_profile(text: str) -> str:
    kept = re.findall(rf"(?m)^[ \t]*(?:\[[\w.-]+\]|(?:{_TUNED_KEYS})[ \t]*=.*)", text)
    return "".join(f"{line.strip()}\n" for line in kept)


def boot_arguments(text: str, declared: Collection[str] = ()) -> str:
    """A word that is in the declaration is in the capture anyway."""
    return " ".join(word for word in text.split() if word in declared or _BOOT_ARGUMENTS.match(word)) + "\n"


def kubelet_configuration(data: Mapping[str, Any]) -> str:
    return _json(_fields(data))


def _fields(data: Mapping[str, Any]) -> dict[str, Any]:
    """Every key stays, since one may be a misspelling."""
    usable = {key: value if is_usable(key, value) or value == REDACTED else _MALFORMED for key, value in data.items()}
    return {key: value if key in _FIELDS else REDACTED for key, value in usable.items()}


REDACTOR = Redactor(_FLAGS.__contains__, _fields)


def pod_manifest(data: Mapping[str, Any]) -> str:
    spec = _only(data.get("spec"), "resources", "overhead", "priority", "initContainers", "containers")
    for kind in ("initContainers", "containers"):
        containers = spec[kind] if isinstance(spec.get(kind), list) else []
        spec[kind] = [_only(container, "name", "resources", "restartPolicy") for container in containers]
    return _json({"kind": "Pod", "metadata": _only(data.get("metadata"), "name", "namespace"), "spec": spec})


def _command(words: Sequence[str]) -> list[str]:
    return [*words[:1], *_arguments(words[1:], in_command=True)]


def _arguments(words: Sequence[str], in_command: bool = False) -> Iterator[str]:
    """Each kept flag as one word, `--name=value`."""
    index = 0
    while index < len(words):
        word, name = words[index], _flag_name(words[index])
        index += 1
        if word.startswith("-") and name:
            takes_next = "=" not in word and name not in SWITCHES and index < len(words)
            if takes_next and (name in WRAPPERS or not words[index].startswith("-" if name in _FLAGS else ("-", "$"))):
                word, index = f"{word}={words[index]}", index + 1
            if name == EXTRA_ARGS:
                yield f"--{name}={' '.join(_arguments(word.partition('=')[2].split()))}"
            elif _is_kept(name, word.partition("=")[2]):
                yield word
        elif in_command and _COMMAND_WORD.fullmatch(word):
            yield word


def _is_kept(name: str, value: str) -> bool:
    if name == KUBELET_ARG:
        return argument(value)[0] in _FLAGS
    # A letter means something else to each program: to a shell, -c is a whole script.
    return name in _FLAGS and (len(name) > 1 or re.fullmatch(r"/[\w./-]+", value) is not None)


def _flag_name(word: str) -> str:
    return word.partition("=")[0].lstrip("-").replace("_", "-")


def _variables(variables: Mapping[str, str], wanted: Collection[str]) -> dict[str, str]:
    kept = {
        name: value if name in wanted or name in _VARIABLES else _joined(_arguments(flags.split(value)))
        for name, value in variables.items()
    }
    # An empty assignment still hides a weaker one.
    return {name: value for name, value in kept.items() if value or name.startswith("KUBE")}


def _unit_value(key: str, value: str, wanted: Collection[str]) -> str | None:
    if key in ("ExecStart", "ExecStartPre", "ExecStartPost"):
        words, mask = unitfile.split(value), mask_command(value).split()
        kept = _command(words) if key == "ExecStart" else words[:1]
        kept[1:1] = mask[1:] if mask and words[0].endswith(mask[0]) else mask
        return _joined(kept)
    if key == "Environment" and value:
        assigned = {name: text for name, _, text in (word.partition("=") for word in unitfile.split(value))}
        return _joined(f"{name}={text}" for name, text in _variables(assigned, wanted).items()) or None
    return value if key in _UNIT_KEYS or key == "Environment" else None


def _joined(words: Iterable[str]) -> str:
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"' if re.search(r"""[\s"'\\]""", word) else word


def _only(data: object, *keys: str) -> dict[str, Any]:
    return {key: data[key] for key in keys if key in data} if isinstance(data, dict) else {}


def _json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, indent=1, default=str) + "\n"

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives a kubelet's flag new values in a unit file. All other words keep their bytes."""

from __future__ import annotations

from collections.abc import Sequence

from ...._formats import flags, unitfile
from ...._host.distributions.reading import WRAPPERS, argument
from ...._host.kubelet.fields import FIELDS, SWITCHES
from ...._host.kubelet.state import EXTRA_ARGS, KUBELET_ARG, Source
from ...._system.unit_command import Command, is_variable


def in_command(text: str, source: Source, flag: str, values: Sequence[str]) -> str:
    words = unitfile.assignments(text, "ExecStart")[-1]
    plain = [word.text for word in words]
    if source.key == KUBELET_ARG:
        old = [run for run, item in flags.places(plain, KUBELET_ARG, (), WRAPPERS) if argument(item)[0] == flag]
        return unitfile.replace(text, words, old, [f"--{KUBELET_ARG}={flag}={value}" for value in values])
    if source.key == EXTRA_ARGS:
        found = flags.places(plain, EXTRA_ARGS, (), WRAPPERS)[-1:]
        inner = _in_one_word(found[0][1] if found else "", flag, values)
        return unitfile.replace(text, words, [run for run, _ in found], [f"--{EXTRA_ARGS}={inner}"] if inner else [])
    start = len(plain) - len(Command(words=tuple(plain)).kubelet_words)  # A wrapper has flags of its own.
    words, plain = words[start:], plain[start:]
    old = [run for run, _ in flags.places(plain, flag, SWITCHES)]
    if source.home and old and any(map(is_variable, plain[old[-1].stop :])):  # It must follow the variable to win.
        return in_command(unitfile.replace(text, words, old, []), source, flag, values)
    return unitfile.replace(text, words, old, [f"--{flag}={value}" for value in values])


def in_variable(text: str, source: Source, flag: str, values: Sequence[str]) -> str:
    prefix = f"{source.key}="
    lines = unitfile.assignments(text, "Environment")
    word = [word for words in lines for word in words if word.text.startswith(prefix)][-1]
    value = flags.edit(word.text.removeprefix(prefix), {flag: values})
    return unitfile.replace(text, [word], [range(1)], [prefix + value])


def _in_one_word(old: str, flag: str, values: Sequence[str]) -> str:
    """Such a word has no quotes inside, and only the last use of a flag counts."""
    if flag == FIELDS["reservedMemory"].flag and values:
        values = [";".join(values)]
    others = [word for word in old.split() if argument(word)[0] != flag]
    return " ".join([*others, *(f"--{flag}={value}" for value in values)])

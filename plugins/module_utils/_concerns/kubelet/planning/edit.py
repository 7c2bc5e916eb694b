# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which source gets each new value, the text that its file is to have, and what a diff shows of that."""

from __future__ import annotations

import json
import posixpath
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...._core.changes import Change, file_event
from ...._formats import document, envfile, flags, unitfile
from ...._host.distributions.reading import WRAPPERS, argument, argument_list
from ...._host.kubelet.fields import BY_FLAG, FIELDS, MAP, PER_NODE, SWITCHES, TEXT, same, to_flags
from ...._host.kubelet.merge import values_of
from ...._host.kubelet.sources import API_VERSION, KIND
from ...._host.kubelet.state import (
    ARGUMENTS,
    ENVIRONMENT,
    EXEC_START,
    EXTRA_ARGS,
    FIXED,
    KUBELET_ARG,
    UNIT_VARIABLE,
    Settings,
    Source,
)
from ...._system.files import file_changes
from ...._system.machine import Machine, encode
from ...._system.unit_command import Command, is_variable

Texts = Mapping[str, "str | None"]  # By path; None is no file.

_BANNER = "# Written by coresplit.aio.\n"


class Edit(NamedTuple):
    source: Source
    name: str
    value: Any  # All that this source is to say about the field; None is nothing.


def place(sources: Sequence[Source], current: Settings, wanted: Mapping[str, Any]) -> list[Edit]:
    """Each goes to the source that wins, unless that is regenerated and a stronger home exists."""
    return [edit for name, value in wanted.items() for edit in _place(sources, current, name, value)]


def _place(sources: Sequence[Source], current: Settings, name: str, value: Any) -> Iterator[Edit]:
    ranks = [rank for rank, source in enumerate(sources) if name in values_of(source)]
    holders = [sources[rank] for rank in ranks]
    homes = [source for source in sources[ranks[-1] if ranks else 0 :] if source.home]
    if holders and not (holders[-1].generated and homes):
        homes = [holders[-1]]
    if not homes:
        return
    target = homes[0]
    if value is None:
        if FIELDS[name].shape == TEXT and not target.generated and any(holder.generated for holder in holders):
            yield Edit(target, name, "")  # It outlasts the value's return to the regenerated file.
        else:
            yield from (Edit(holder, name, None) for holder in holders)
        return
    for holder in holders:
        if holder is not target and holder.has_flags == target.has_flags:
            yield from _without_leftovers(holder, name, value)
    if FIELDS[name].shape == MAP and not target.has_flags:
        # Files merge by key, so the other keys stay where they are. A flag must carry them all.
        own, merged = values_of(target).get(name) or {}, current.mapping(name)
        value = {key: item for key, item in value.items() if key in own or merged.get(key) != item}
    yield Edit(target, name, value)


def _without_leftovers(holder: Source, name: str, value: Any) -> Iterator[Edit]:
    """Sources of one kind accumulate, so what is no longer wanted must leave the weaker ones too."""
    own = values_of(holder)[name]
    if FIELDS[name].shape == PER_NODE and holder.has_flags:
        yield Edit(holder, name, None)
    elif FIELDS[name].shape == MAP and own and not own.keys() <= value.keys():
        yield Edit(holder, name, {key: item for key, item in own.items() if key in value} or None)


class Preview(Machine):
    """A host with some files replaced. It is for reading only."""

    def __init__(self, machine: Machine, texts: Texts) -> None:
        super().__init__(machine.root or "/")
        self._machine, self._texts = machine, texts

    def read_bytes(self, path: str) -> bytes | None:
        if path not in self._texts:
            return self._machine.read_bytes(path)
        text = self._texts[path]
        return None if text is None else encode(text)

    def entries(self, path: str) -> list[str]:
        names = {*self._machine.entries(path), *(posixpath.basename(each) for each in self._texts)}
        return sorted(name for name in names if self.exists(posixpath.join(path, name)))

    def mode(self, path: str) -> int | None:
        if path not in self._texts:
            return self._machine.mode(path)
        return None if self._texts[path] is None else stat.S_IFREG


def edited(machine: Machine, edits: Iterable[Edit]) -> dict[str, str | None]:
    """Flags that are not ours to edit are passed over: the merged result shows whether that matters."""
    texts: dict[str, str | None] = {}
    for edit in edits:
        source = edit.source
        if source.kind != FIXED:
            text = texts.get(source.path, machine.read(source.path))
            if source.has_flags:
                texts[source.path] = _with_flag(text, source, FIELDS[edit.name].flag, to_flags(edit.name, edit.value))
            else:
                texts[source.path] = _with_field(text, edit)
    return texts


def _with_field(text: str | None, edit: Edit) -> str:
    source, name, value = edit
    changes: dict[tuple[str, ...], object] = {(name,): value}
    own = values_of(source).get(name)
    if FIELDS[name].shape == MAP and value and own:
        keys = [key for key in {**own, **value} if not same(name, _only(own, key), _only(value, key))]
        changes = {(name, key): value.get(key) for key in keys}
    if source.key:  # A section of another program's file.
        return document.edit(
            text or _BANNER, {(source.key, *keys): item for keys, item in changes.items()}, source.path
        )
    return document.edit(text or f"{_BANNER}apiVersion: {API_VERSION}\nkind: {KIND}\n", changes, source.path)


def _only(values: Mapping[str, object], key: str) -> dict[str, object]:
    return {key: values[key]} if key in values else {}


def _with_flag(text: str | None, source: Source, flag: str, values: Sequence[str]) -> str:
    if source.kind == ENVIRONMENT:
        text = text or ""
        if source.inherited and source.key not in envfile.parse(text, source.path):
            text = envfile.assign(text, source.key, source.inherited, source.path)
        return envfile.edit_flags(text, source.key, {flag: values}, source.path)
    if source.inherited and not text:
        text = f"{_BANNER}[Service]\nExecStart=\nExecStart={source.inherited}\n"
    editors = {
        ARGUMENTS: _in_arguments,
        KUBELET_ARG: _in_list,
        EXEC_START: _in_command,
        UNIT_VARIABLE: _in_variable,
    }
    return editors[source.kind](text or "", source, flag, values)


def _in_arguments(text: str, _source: Source, flag: str, values: Sequence[str]) -> str:
    return flags.edit(text, {flag: values})


def _in_list(text: str, source: Source, flag: str, values: Sequence[str]) -> str:
    old = argument_list(document.parse(text, source.path).get(source.key), source.path) if text else []
    places = [index for index, item in enumerate(old) if argument(item)[0] == flag]
    new = [item for index, item in enumerate(old) if index not in places]
    first = places[0] if places else len(new)
    new[first:first] = [f"{flag}={value}" for value in values]
    return document.edit(text or _BANNER, {(source.key,): new}, source.path)


def _in_command(text: str, source: Source, flag: str, values: Sequence[str]) -> str:
    """All other words of the unit file keep their bytes."""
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
        return _in_command(unitfile.replace(text, words, old, []), source, flag, values)
    return unitfile.replace(text, words, old, [f"--{flag}={value}" for value in values])


def _in_variable(text: str, source: Source, flag: str, values: Sequence[str]) -> str:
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


def shown_changes(machine: Machine, texts: Texts, before: Sequence[Source], after: Sequence[Source]) -> list[Change]:
    """Only the settings that change. `before` and `after` are the kubelet's sources without and with these texts."""
    return [_shown(change, before, after) for change in file_changes(machine, dict(texts))]


def _shown(change: Change, before: Sequence[Source], after: Sequence[Source]) -> Change:
    old, new = (list(_settings(sources, change.target)) for sources in (before, after))
    removed = "".join(f"{line}\n" for line in old if line not in new)
    added = "".join(f"{line}\n" for line in new if line not in old)
    if not (removed or added):
        added = file_event(change)
    return replace(change, shown=(removed, added))


def _settings(sources: Sequence[Source], path: str) -> Iterator[str]:
    for source in sources:
        if source.path == path:
            yield from (f"--{flag}={text}" for flag, text in source.flags if flag in BY_FLAG)
            fields = ((name, value) for name, value in source.fields.items() if name in FIELDS)
            yield from (f"{name}: {json.dumps(value, default=str)}" for name, value in fields)

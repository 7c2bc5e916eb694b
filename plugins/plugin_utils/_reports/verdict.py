# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The operator's say in the verdict: findings to ignore, and one more reason to fail."""

from __future__ import annotations

import difflib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._core.errors import Refusal, quoted

SCHEMA = Path(__file__).parents[3] / "roles" / "audit" / "files" / "report.schema.json"

_LONGEST_EXPRESSION = 2000
_SPELLING = "Write text as 'warning' and numbers as `4`, as in: findings[?severity == 'warning']"


@dataclass(frozen=True)
class Rules:
    ignored: frozenset[str] = frozenset()
    fail_when: str | None = None

    def fails(self, report: Mapping[str, Any]) -> bool:
        if self.fail_when is None:
            return False
        try:
            # Through JSON, because jmespath tells types by their names, and Ansible has its own kinds of text.
            return bool(_compile(self.fail_when).search(json.loads(json.dumps(report))))
        except (ValueError, TypeError, RecursionError) as error:
            raise _refusal(self.fail_when, f"cannot be evaluated on this host: {error}. {_SPELLING}") from None


def read_rules(ignore_findings: Iterable[str], fail_when: str | None, known_ids: Collection[str]) -> Rules:
    if fail_when is not None:
        _check_expression(fail_when)
    return Rules(frozenset(_finding_id(word, known_ids) for word in ignore_findings), fail_when)


def _finding_id(word: str, known: Collection[str]) -> str:
    spelt = word.lower().replace("_", "-")
    if spelt not in known:
        fix = _suggestion(spelt, known) or f"Give any of: {', '.join(sorted(known))}."
        raise Refusal(f"coresplit_ignore_findings has {quoted(word)}, which is not the id of a finding. {fix}")
    return spelt


def _check_expression(text: str) -> None:
    if len(text) > _LONGEST_EXPRESSION:
        raise _refusal(text, f"is too long. Keep it within {_LONGEST_EXPRESSION} characters.")
    try:
        nodes = list(_walk(_compile(text).parsed))
    except (ValueError, RecursionError) as error:
        position = getattr(error, "lex_position", None)
        place = "" if position is None else f" at character {position + 1}"
        raise _refusal(text, f"is not valid JMESPath{place}. {_SPELLING}") from None
    # To JMESPath a misspelt field is null, so the expression would pass every host for ever.
    fields = _schema_fields() | {node["value"] for node in nodes if node["type"] == "key_val_pair"}
    for name in (node["value"] for node in nodes if node["type"] == "field"):
        if name not in fields and not name.isdigit():  # Digits are NUMA nodes.
            fix = _suggestion(name, fields) or _SPELLING
            raise _refusal(text, f"reads {quoted(name)}, which is not a field of a host's report. {fix}")


def _compile(expression: str) -> Any:
    try:
        import jmespath
    except ImportError:
        raise _refusal(expression, "needs jmespath on the controller. Run: pip install jmespath") from None
    return jmespath.compile(expression)


def _walk(node: object) -> Iterator[Mapping[str, Any]]:
    if isinstance(node, dict):  # The children of a slice are numbers.
        yield node
        for child in node["children"]:
            yield from _walk(child)


def _schema_fields() -> set[str]:
    fields: set[str] = set()

    def note(schema: dict[str, Any]) -> dict[str, Any]:
        fields.update(schema.get("properties", ()))
        return schema

    json.loads(SCHEMA.read_bytes(), object_hook=note)
    return fields - {"hosts"}  # The fleet's, not a host's.


def _suggestion(word: str, known: Collection[str]) -> str:
    return "".join(f'Did you mean "{match}"?' for match in difflib.get_close_matches(word, known, n=1, cutoff=0.7))


def _refusal(expression: str, problem: str) -> Refusal:
    return Refusal(f"coresplit_fail_when {quoted(expression)} {problem}")

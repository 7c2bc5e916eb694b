# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a Node's labels and taints still admit a pod. A starting kubelet checks that again for each running one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

Object = Mapping[str, Any]


def mismatch(spec: Object, node: Object, static: bool) -> str:
    """Why the Node turns away a pod with this `spec`, if it does."""
    labels = node["metadata"].get("labels") or {}
    for key, value in (spec.get("nodeSelector") or {}).items():
        if labels.get(key) != value:
            return f"its nodeSelector wants the label {key}={value}, which the Node no longer has"
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    fields = {"metadata.name": node["metadata"]["name"]}
    if required and not any(_term_holds(term, labels, fields) for term in required.get("nodeSelectorTerms") or ()):
        return "its required node affinity no longer matches the Node's labels"
    for taint in () if static else (node.get("spec") or {}).get("taints") or ():
        tolerated = any(_tolerates(each, taint) for each in spec.get("tolerations") or ())
        if taint.get("effect") == "NoExecute" and not tolerated:
            return f"it does not tolerate the Node's taint {taint['key']}:NoExecute"
    return ""


def _term_holds(term: Object, labels: Object, fields: Object) -> bool:
    """An empty term matches no node."""
    results = [_holds(each, labels) for each in term.get("matchExpressions") or ()]
    results += [_holds(each, fields) for each in term.get("matchFields") or ()]
    return bool(results) and all(results)


def _holds(requirement: Object, labels: Object) -> bool:
    operator, values = str(requirement["operator"]), requirement.get("values") or []
    found = labels.get(requirement["key"])
    if operator in ("In", "NotIn"):
        return (found in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (found is not None) == (operator == "Exists")
    return len(values) == 1 and _compares(found, operator, values[0])


def _tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(part) and toleration[part] != taint.get(part) for part in ("key", "effect")):
        return False
    operator, value = toleration.get("operator") or "Equal", toleration.get("value") or ""
    if operator == "Equal":
        return value == (taint.get("value") or "")
    return operator == "Exists" or _compares(taint.get("value"), operator, value)


def _compares(found: object, operator: str, bound: object) -> bool:
    if not all(re.fullmatch("[-+]?[0-9]{1,19}", str(each)) for each in (found, bound)):
        return False
    difference = int(str(found)) - int(str(bound))
    return {"Gt": difference > 0, "Lt": difference < 0}.get(operator, False)

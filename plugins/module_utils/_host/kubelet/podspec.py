# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a Pod object asks of its node, added up as the kubelet does.

Whether a Node's labels and taints still admit a pod. A starting kubelet checks that again for each running one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..._core.errors import Refusal, quoted
from ..._core.pods import PodSpec, PodStatus
from ..._core.quantity import parse_bytes, parse_millicores

Object = Mapping[str, Any]

_MIRROR = "kubernetes.io/config.mirror"  # Its value is the static pod's own UID.
_CRIO_QUOTA = "cpu-quota.crio.io"  # CRI-O's high-performance runtime class lifts the quota of a pod that asks.
_NATIVE = {"cpu", "memory", "ephemeral-storage"}
_CRITICAL_PRIORITY = 2_000_000_000


def parse_pod(pod: Object, node: Object | None = None) -> PodSpec:
    """From a manifest, or from the API server with its Node."""
    try:
        parsed = _parse(pod["metadata"], pod["spec"], pod.get("status") or {})
        if not node or pod["metadata"].get("deletionTimestamp"):  # One that is being deleted has nothing to lose.
            return parsed
        return replace(parsed, mismatch=mismatch(pod["spec"], node, parsed.static))
    except (KeyError, TypeError, AttributeError) as error:
        raise Refusal(f"A pod's definition is malformed near {quoted(str(error))}. Check it with kubectl.") from None


def parse_status(pod: Object) -> tuple[str, PodStatus]:
    """The pod's UID, and what has become of it."""
    metadata, status = pod["metadata"], pod.get("status") or {}
    containers = [each for kind in ("initContainer", "container") for each in status.get(f"{kind}Statuses") or ()]
    ended = [(each.get(moment) or {}).get("terminated") for each in containers for moment in ("lastState", "state")]
    return _uid(metadata), PodStatus(
        phase=str(status.get("phase") or ""),
        reason=str(status.get("reason") or ""),
        deleting=bool(metadata.get("deletionTimestamp")),
        runs_to_completion=pod["spec"].get("restartPolicy") in ("Never", "OnFailure"),
        restarts=sum(int(each.get("restartCount") or 0) for each in containers),
        exits={str(each.get("containerID")).rpartition("/")[2]: _exit(each) for each in ended if each},
    )


def _exit(ended: Object) -> str:
    reason = ended.get("reason")
    return str(reason) if reason and reason != "Error" else f"exit code {ended.get('exitCode')}"


def _uid(metadata: Object) -> str:
    return str((metadata.get("annotations") or {}).get(_MIRROR) or metadata.get("uid") or "")


def _parse(metadata: Object, spec: Object, status: Object) -> PodSpec:
    spec = {**spec, "resources": _pod_resources(spec, status)}
    inits, mains = (_containers(spec, status, kind) for kind in ("initContainer", "container"))
    overhead = {"resources": {"limits": spec.get("overhead")}}

    def total(read: Callable[[Object, str], int], resource: str) -> int:
        return _peak(inits, mains, lambda container: read(container, resource))

    def request(resource: str) -> int:
        # Resources set on the pod as a whole replace its containers' sum.
        asked = _amount(spec, "requests", resource) or total(_request, resource) or _limit(spec, resource)
        return asked + _limit(overhead, resource)

    own = {str(container["name"]): _limit(container, "cpu") for container in inits + mains}
    shared = _limit(spec, "cpu")
    pod_limit = shared or (total(_limit, "cpu") if all(own.values()) else 0)
    annotations = metadata.get("annotations") or {}
    asks = {name: annotations.get(f"{_CRIO_QUOTA}/{name}", annotations.get(_CRIO_QUOTA)) for name in own}
    if spec.get("runtimeClassName") and (lifted := [name for name in own if asks[name] in ("disable", "true")]):
        own, pod_limit = {name: limit for name, limit in own.items() if name not in lifted}, 0
    return PodSpec(
        uid=_uid(metadata),
        namespace=str(metadata.get("namespace") or "default"),
        name=str(metadata["name"]),
        static=bool(annotations.get(_MIRROR)),
        millicores=request("cpu"),
        memory=request("memory"),
        cpu_limits={name: limit or shared for name, limit in own.items() if limit or shared},
        pod_cpu_limit=pod_limit + _limit(overhead, "cpu") if pod_limit else None,
        created=str(metadata.get("creationTimestamp") or ""),
        critical=(spec.get("priority") or 0) >= _CRITICAL_PRIORITY,
        devices=tuple(sorted({str(name) for each in inits + mains for name in _limits(each)} - _NATIVE)),
        ephemeral_storage=request("ephemeral-storage"),
        pod_level=any(spec["resources"].values()),
    )


def _pod_resources(spec: Object, status: Object) -> Object:
    """Those set on the pod as a whole. The spec may hold a resize that was deferred or found infeasible."""
    wished, in_force = spec.get("resources") or {}, status.get("resources") or {}
    return {
        kind: {name: (in_force.get(kind) or {}).get(name, amount) for name, amount in (wished.get(kind) or {}).items()}
        for kind in ("requests", "limits")
    }


def _containers(spec: Object, status: Object, kind: str) -> list[Object]:
    """While a resize is pending, the status holds what is in force."""
    in_force = {each["name"]: each.get("resources") for each in status.get(f"{kind}Statuses") or ()}
    return [
        {**container, "resources": in_force.get(container["name"]) or container.get("resources")}
        for container in spec.get(f"{kind}s") or ()
    ]


def _peak(inits: list[Object], mains: list[Object], amount: Callable[[Object], int]) -> int:
    """Init containers run one at a time, each beside the sidecars that started before it."""
    peak = sidecars = 0
    for container in inits:
        peak = max(peak, sidecars + amount(container))
        if container.get("restartPolicy") == "Always":
            sidecars += amount(container)
    return max(peak, sidecars + sum(map(amount, mains)))


def _request(holder: Object, resource: str) -> int:
    asked = _amount(holder, "requests", resource)
    return _limit(holder, resource) if asked is None else asked


def _limits(holder: Object) -> Object:
    return (holder.get("resources") or {}).get("limits") or {}


def _limit(holder: Object, resource: str) -> int:
    return _amount(holder, "limits", resource) or 0


def _amount(holder: Object, kind: str, resource: str) -> int | None:
    value = ((holder.get("resources") or {}).get(kind) or {}).get(resource)
    parse = parse_millicores if resource == "cpu" else parse_bytes
    return None if value is None else parse(value, f"A pod's {resource} in {kind}")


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

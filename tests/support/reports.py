"""Results of cpu_split_info, and the audit's reports on them, without a host."""

import json
import re

import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import bare, examined
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.verdict import Rules

from support.playbooks import CHECKOUT

ROLE_FILES = CHECKOUT / "roles/audit/files"
SCHEMA = json.loads((ROLE_FILES / "report.schema.json").read_text())
TIME = "2026-01-02T03:04:05Z"
HOSTILE = "<script>alert(1)</script>\"'\\\n\x1b[2J\u202e{{ 6 * 7 }}{% raw %}"


def finding(name="pods-confined-to-platform", severity="error", **fields):
    return {"id": name, "severity": severity, "message": "Wrong.", "evidence": ["PID 7"], "fix": "mend it", **fields}


def survey(count=8, threads=2, nodes=2, *, platform=None, vswitch="", isolated="", usage=None, **fields):
    """Siblings are numbered as on most servers: all first threads, then all second ones."""
    online, core_count = CpuSet(range(count)), count // threads
    cores = [CpuSet(range(core, count, core_count)) for core in range(core_count)]
    by_node = [cores[node * core_count // nodes : (node + 1) * core_count // nodes] for node in range(nodes)]
    platform = platform or str(cores[0])
    reserved = CpuSet.parse(f"{platform},{vswitch},{isolated}")
    pods = str(online - CpuSet.parse(f"{vswitch},{isolated}"))
    functions = {"platform": platform, "vswitch": vswitch, "isolated": isolated, "application": str(online - reserved)}
    nowhere = dict.fromkeys(("exclusive", "vms", "poll_threads", "managed_irqs"), "")
    return {
        "topology": {
            "online": str(online),
            "boot_isolated": "",
            "nodes": [
                {"id": node, "cpus": str(CpuSet.union(own)), "cores": list(map(str, own))}
                for node, own in enumerate(by_node)
            ],
        },
        "layout": {**functions, "pods": pods, "reserved": str(reserved)},
        "declaration": {"platform": {"value": platform, "source": "default"}},
        "allocatable": {
            "current": {"cpu": count, "memory_ki": 34511484},
            "planned": {"cpu": count - len(reserved), "memory_ki": 17615484},
        },
        "allocatable_terms": {"current": [], "planned": []},
        "usage": {"daemons": platform, "pods": pods, "irqs": platform, **nowhere, **(usage or {})},
        "host": {"name": "node", "cgroups": "v2", "busy": False, "kubelet": None, "starlingx": None, "pools": None},
        **{key: [] for key in ("throttled", "findings", "steps", "unchecked")},
        **fields,
    }


def pooled(platform_usage="0,4"):
    """The fields of a survey with pod pools."""
    pools = [
        {"name": "platform", "cpus": "0,4", "pods": ["kube-system/etcd", "kube-system/dns"], "usage": platform_usage},
        {"name": "application", "cpus": "1-2,5-6", "pods": ["shop/web"], "usage": "1-2,5-6"},
        {"name": "isolated", "cpus": "3,7", "pods": [], "usage": ""},
    ]
    return {"isolated": "3,7", "host": {**survey()["host"], "pools": pools}}


def report(name="edge-1", ignored=(), fail_when=None, **fields):
    return examined(name, TIME, None, survey(**fields), Rules(frozenset(ignored), fail_when))


def every_status():
    """A host for each status, named after it."""
    return [
        report("failed", findings=[finding()]),
        *(bare(status, TIME, status, "No answer.") for status in ("unreachable", "refused", "unchecked")),
        report("warning", findings=[finding("split-core", "warning")]),
        report("incomplete", unchecked=["a: b"], allocatable={"current": None, "planned": None}),
        report("healthy"),
    ]


def documented():
    """The YAML examples of the audit's page."""
    page = (CHECKOUT / "docs/audit.md").read_text()
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]


def hostile_report():
    """With awkward text wherever a host or an inventory can put some."""
    pool = {"name": "platform", "cpus": "0,4", "pods": [HOSTILE], "usage": "0,4"}
    return report(
        HOSTILE,
        findings=[finding(message=HOSTILE, evidence=[HOSTILE], fix=HOSTILE)],
        throttled=[{"namespace": HOSTILE, "name": HOSTILE, "periods": 10, "throttled_periods": 5}] * 2,
        unchecked=[HOSTILE],
        declaration={"exempt_units": {"value": [HOSTILE], "source": HOSTILE}},
        host={"name": HOSTILE, "cgroups": "v2", "kubelet": {"version": HOSTILE}, "pools": [pool]},
    )

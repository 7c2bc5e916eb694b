"""Results of cpu_usage_info, and measure's reports on them, without a host."""

from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.report import last_figures, measured

from support.reports import HOSTILE, TIME, finding, survey


def consumer(owner, cpu, waiting=0.0, memory_mi=64):
    kind = "pod" if "/" in owner else "daemon"
    shares = {"cpu": cpu, "waiting": waiting, "demand": cpu + waiting}
    return {"owner": owner, "kind": kind, **shares, "memory_ki": memory_mi * 1024}


def disturbance(owner="agent.service", cpu=3, count=300, kind="task", **fields):
    texts = {"detail": "It ran there.", "fix": "Confine it."}
    return {"cpu": cpu, "kind": kind, "owner": owner, "count": count, "time_ms": None, **texts, **fields}


def hour(time, cpu_demand, memory_mi=512, busiest="kubelet.service"):
    return {"time": time, "cpu_demand": cpu_demand, "memory_used_ki": memory_mi * 1024, "busiest": busiest}


def usage(count=8, nodes=2, *, isolated="3,7", consumers=None, cores=1, memory_mi=1024, total_gi=32, **fields):
    """`cores` and `memory_mi` are the advice."""
    seen = survey(count, nodes=nodes, isolated=isolated, platform=fields.pop("platform", None))
    consumers = consumers or [consumer("kubelet.service", 0.4, 0.1, 200), consumer("kube-system/etcd", 0.2)]
    total = {key: sum(each[key] for each in consumers) for key in ("cpu", "waiting", "demand", "memory_ki")}
    layout = {name: CpuSet.parse(seen["layout"][name]) for name in ("platform", "isolated", "application")}
    counters = {"ticks": 7500, "device_irqs": 0, "ipis": 30, "softirqs": 60, "other_tasks": 3, "other_tasks_ms": 0.5}
    return {
        **{key: seen[key] for key in ("topology", "layout", "declaration")},
        "seconds": 30.0,
        "traced": False,
        "host": {"name": "node", "cgroups": "v2", "memory_ki": int(total_gi * (1 << 20))},
        "cpus": [
            {"cpu": cpu, "function": function, "exclusive": None, "busy": 0.25, "interrupts": 0.0, "steal": 0.0}
            for function, cpus in layout.items()
            for cpu in cpus
        ],
        "platform": {
            "cpus": seen["layout"]["platform"],
            "cpu_count": len(layout["platform"]),
            "cores": len(layout["platform"]) // 2,
            "memory_reserved_ki": 2 << 20,
            "cpu_used": total["cpu"],
            "cpu_waiting": total["waiting"],
            "cpu_demand": total["demand"],
            "memory_used_ki": total["memory_ki"],
            "consumers": consumers,
        },
        "recommendation": {
            "platform_cores": cores,
            "platform_memory": f"{memory_mi}Mi",
            "platform_memory_ki": memory_mi * 1024,
            "basis": "Measured for 30 s.",
            "cpu_demand": total["demand"],
            "memory_used_ki": total["memory_ki"],
            "history_hours": 0,
        },
        "dedicated_cpus": [
            {
                "cpu": cpu,
                "function": "isolated",
                "owner": "ran/du-0",
                "tickless": False,
                "owner_wait_ms": 15,
                **counters,
            }
            for cpu in layout["isolated"]
        ],
        **{key: [] for key in ("history", "findings", "disturbances", "unchecked")},
        **fields,
    }


def report(name="edge-1", before=None, **fields):
    """`before` is the baseline's report."""
    entry = measured(name, TIME, None, usage(**fields))
    return {**entry, "baseline": {**last_figures(before), "file": "before/measure.json"}} if before else entry


def too_small():
    return finding("platform-too-small", "warning")


def hostile_report():
    """With awkward text wherever a host or an inventory can put some."""
    plain = usage()
    fields = {
        "consumers": [consumer(HOSTILE, 1.0)],
        "cpus": [{**row, "exclusive": HOSTILE} for row in plain["cpus"]],
        "dedicated_cpus": [{**row, "owner": HOSTILE} for row in plain["dedicated_cpus"]],
        "disturbances": [disturbance(HOSTILE, detail=HOSTILE, fix=HOSTILE)],
        "recommendation": {**plain["recommendation"], "basis": HOSTILE},
        "history": [hour(TIME, 1.0, busiest=HOSTILE)],
        "unchecked": [HOSTILE],
    }
    before = report(host={"name": HOSTILE}, disturbances=[disturbance(f"old {HOSTILE}", kind=HOSTILE)])
    return report(HOSTILE, before, **fields)

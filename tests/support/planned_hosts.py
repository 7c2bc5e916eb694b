"""Results of cpu_split_info with steps pending, as the converge and reset roles see them."""

MODULES = {
    "packages": "ansible.builtin.package",
    "widen": "cgroup_cpuset",
    "kubelet": "kubelet_reserved",
    "pods": "cgroup_cpuset",
    "daemons": "cgroup_cpuset",
    "masks": "cpu_affinity",
    "enforce": "cfs_quota",
    "lift": "cfs_quota",
    "kthreads": "cpu_affinity",
    "irqs": "irq_affinity",
    "state": "cpu_split_state",
    "undo-kubelet": "cpu_split_state",
}


def step(stage, needs=(), pods=(), diff=(), **args):
    return {
        "stage": stage,
        "module": MODULES[stage],
        "summary": f"Run the {stage} stage",
        "needs": list(needs),
        "affected_pods": [{"namespace": "shop", "name": name, "reason": "will not fit", "detail": ""} for name in pods],
        "args": args,
        "diff": list(diff),
    }


def restart(*needs, **options):
    return step("kubelet", ["kubelet_restart", *needs], reserved_cpus="0-1", **options)


def kubelet(**fields):
    return {"running": True, "healthy": True, "initialised": True, **fields}


def survey(*steps, platform="0-1", **host):
    return {
        "topology": {
            "online": "0-7",
            "boot_isolated": "",
            "nodes": [{"id": 0, "cpus": "0-7", "cores": ["0-1", "2-3", "4-5", "6-7"]}],
        },
        "layout": {
            "platform": platform,
            "vswitch": "",
            "isolated": "",
            "application": "4-7" if platform == "0-3" else "2-7",
            "pods": "0-7",
            "reserved": platform,
        },
        "declaration": {
            "platform": {"value": platform, "source": "default"},
            "manage": {"value": ["daemons", "kubelet"], "source": "declared"},
        },
        "allocatable": {"current": {"cpu": 8, "memory_ki": 4000000}, "planned": {"cpu": 6, "memory_ki": 3500000}},
        "usage": {"daemons": "0-7", "pods": "0-1", "exclusive": "", "vms": "", "poll_threads": "", "irqs": "0-7"},
        "throttled": [],
        "host": {"name": "aio", "cgroups": "v2", "busy": False, "kubelet": kubelet(), "starlingx": None, **host},
        "findings": [],
        "steps": list(steps),
        "unchecked": [],
        "stamp": "seen",
    }

"""Results of cpu_split_info with steps pending, as the converge and reset roles see them."""

# By stage: the area and the module.
STAGES = {
    "packages": (None, "ansible.builtin.package"),
    "hugepages": ("hugepages", "hugepages"),
    "widen": ("kubelet", "cgroup_cpuset"),
    "kubelet": ("kubelet", "kubelet_reserved"),
    "pods": ("pods", "cgroup_cpuset"),
    "masks": ("pods", "cpu_affinity"),
    "daemons": ("daemons", "cgroup_cpuset"),
    "exempt": ("daemons", "cpu_split_state"),
    "vswitch": ("daemons", "cpu_split_state"),
    "protect-memory": ("daemons", "cpu_split_state"),
    "enforce": ("quota", "cfs_quota"),
    "lift": ("quota", "cfs_quota"),
    "nic_queues": ("irqs", "cpu_split_state"),
    "quiet_kernel": ("irqs", "cpu_split_state"),
    "power": ("power", "cpu_power"),
    "kthreads": ("irqs", "cpu_affinity"),
    "irqs": ("irqs", "irq_affinity"),
    "partitions": ("pods", "cpu_split_state"),
    "pause-partitions": ("kubelet", "cpu_split_state"),
    "free-exempt": ("daemons", "cpu_split_state"),
    "give-up-pods": ("pods", "cgroup_cpuset"),
    "give-up-quota": ("quota", "cpu_split_state"),
    "give-up-irqs": ("irqs", "cpu_split_state"),
    "state": (None, "cpu_split_state"),
    "boot_arguments": ("boot_arguments", "boot_arguments"),
    "undo-kubelet": ("kubelet", "cpu_split_state"),
}


def step(stage, needs=(), pods=(), diff=(), **args):
    return {
        "stage": stage,
        "area": STAGES[stage][0],
        "module": STAGES[stage][1],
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
    nowhere = dict.fromkeys(("exclusive", "vms", "poll_threads", "managed_irqs"), "")
    host = {"kubelet": kubelet(), "starlingx": None, "pools": None, **host}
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
        "allocatable_terms": {"current": [], "planned": []},
        "usage": {"daemons": "0-7", "pods": "0-1", "irqs": "0-7", **nowhere},
        "throttled": [],
        "host": {"name": "aio", "cgroups": "v2", "busy": False, **host},
        "findings": [],
        "steps": list(steps),
        "unchecked": [],
        "stamp": "seen",
    }

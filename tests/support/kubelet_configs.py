"""Generated KubeletConfigurations for a lab guest. Nothing here says which of them a kubelet takes."""

import random

# With no API server and no port, several kubelets can start side by side.
BASE = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "enableServer": False,
    "healthzPort": 0,
    "makeIPTablesUtilChains": False,
}
STATIC = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0-1"}
ALPHA = {"featureGates": {"CPUManagerPolicyAlphaOptions": True}}
MEMORY = {"memoryManagerPolicy": "Static", "systemReserved": {"memory": "500Mi"}}
ENFORCING = {"enforceNodeAllocatable": ["pods", "system-reserved"], "systemReserved": {"memory": "2Gi"}}


def options(*names, value="true"):
    return {**STATIC, "cpuManagerPolicyOptions": dict.fromkeys(names, value)}


def per_node(*entries):
    return {"reservedMemory": [{"numaNode": node, "limits": {name: size}} for node, name, size in entries]}


def each(field, *values, **beside):
    return [{**beside, field: value} for value in values]


# What operators set every day. Some are laid under each of the next.
USUAL = [
    {"cpuCFSQuota": False},
    {"maxPods": 250},
    {"reservedSystemCPUs": "0-1"},
    {"kubeReserved": {"cpu": "200m"}},
    {"topologyManagerPolicy": "best-effort"},
    {"serializeImagePulls": False},
]
EDGES = [
    *each("reservedSystemCPUs", "0,4", "0-8", "1-0", "0-1,", "a", 0, "0-7"),
    *each("cpuManagerPolicy", "static", "Static", "none"),
    *each("systemReserved", {"cpu": "1500m"}, {"cpu": "9"}, reservedSystemCPUs="", cpuManagerPolicy="static"),
    *each("systemReserved", {"memory": "8Gi"}, {"memory": "1GB"}, {"memory": "-1Gi"}, {"pid": "100"}, {"gpu": "1"}),
    *each("kubeReserved", "none", {"cpu": 1}, {"ephemeral-storage": "900Gi"}),
    *map(options, ("full-pcpus-only", "strict-cpu-reservation", "distribute-cpus-across-numa", "align-by-socket", "x")),
    options("full-pcpus-only", value="yes"),
    options("full-pcpus-only", value=True),
    {**options("full-pcpus-only"), "cpuManagerPolicy": "none"},
    {**options("distribute-cpus-across-numa"), **ALPHA},
    {**options("distribute-cpus-across-cores", "full-pcpus-only"), **ALPHA},
    {**options("align-by-socket"), **ALPHA, "topologyManagerPolicy": "single-numa-node"},
    *each("topologyManagerPolicy", "single-numa-node", "strict"),
    *each("topologyManagerScope", "pod", "node"),
    *each(
        "topologyManagerPolicyOptions",
        {"prefer-closest-numa-nodes": "true"},
        {"max-allowable-numa-nodes": "4"},
        topologyManagerPolicy="restricted",
    ),
    MEMORY,
    {**MEMORY, **per_node((0, "memory", "600Mi"))},
    {**MEMORY, **per_node((0, "memory", "500Mi"))},
    {**MEMORY, **per_node((0, "memory", "300Mi"), (1, "memory", "300Mi"))},
    {**MEMORY, **per_node((0, "memory", "300Mi"), (0, "memory", "300Mi"))},
    {**MEMORY, **per_node((2, "memory", "600Mi"))},
    {**MEMORY, **per_node((0, "memory", "600Mi"), (0, "hugepages-2Mi", "4Mi"))},
    {**MEMORY, **per_node((0, "memory", "500Mi")), "evictionHard": {"nodefs.available": "1%"}},
    per_node((0, "cpu", "1")),
    {"memoryManagerPolicy": "static"},
    *each("evictionHard", *({"memory.available": value} for value in ("5%", "0", "120%", "lots")), {"swap": "1Gi"}),
    {"evictionHard": {"containerfs.available": "5%"}},
    *each("evictionSoftGracePeriod", {}, {"memory.available": "1m"}, evictionSoft={"memory.available": "200Mi"}),
    *each("cpuCFSQuota", "false"),
    *each("cpuCFSQuotaPeriod", "100ms", "10ms"),
    *each("cpuCFSQuotaPeriod", "10ms", "500us", "2s", featureGates={"CustomCPUCFSQuotaPeriod": True}),
    *each("enforceNodeAllocatable", ["none"], ["none", "pods"], ["pods", "pods"], ["all"], ["kube-reserved"]),
    *each("systemReservedCgroup", "/system.slice", "/absent.slice", "/system.slice/ssh.service", **ENFORCING),
    {"systemReservedCgroup": "/system.slice", "reservedSystemCPUs": "0-1"},
    {"cgroupsPerQOS": False},
    {"cgroupRoot": "/absent"},
    {"systemCgroups": "/system.slice"},
    *each("featureGates", {"CPUManager": True}, {"CPUManager": False}, {"TopologyManager": True}),
    *each("memorySwap", {"swapBehavior": "LimitedSwap"}),
    *each("maxPods", -1, "110"),
    *each("imageGCHighThresholdPercent", 70, 101),
    *each("maxParallelImagePulls", 0),
    *each("shutdownGracePeriodCriticalPods", "10s"),
    *each("hairpinMode", "bridge"),
    *each("oomScoreAdj", -1001),
    *each("podLogsDir", "logs"),
    *each("containerLogMaxSize", "ten"),
    *each("containerLogMaxFiles", 1, 2),
    *each("memoryThrottlingFactor", 1.5),
    *each("qosReserved", {"memory": "50%"}, {"cpu": "50%"}),
    *each("tlsMinVersion", "TLS12"),
    {"aKeyOfNoRelease": 1, "cpuCfsQuota": False},
]


def generate(seed=0):
    chance = random.Random(seed)

    def usual():
        return {name: value for part in chance.sample(USUAL, 2) for name, value in part.items()}

    return [{**BASE, **usual(), **edge} for edge in (*EDGES, *[{}] * 6)]

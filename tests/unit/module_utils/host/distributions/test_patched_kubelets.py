"""A patched or embedded kubelet is judged by its own rules."""

import json

import pytest
from support.cases import audit, kubeadm
from support.kubelets import CHECKPOINT, HEAD, KubeletHost
from support.pods import PodTree

STATIC = "--cpu-manager-policy=static --reserved-cpus=0-1,6-7 --system-reserved=memory=2Gi"
SPLIT = {"platform_cpus": "0-1", "isolated_cpus": "6-7", "platform_memory": "2Gi"}
K3S_DROP_INS = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d"


def checkpoint(tree, shared, entries):
    tree.write(CHECKPOINT, json.dumps({"policyName": "static", "defaultCpuSet": shared, "entries": entries}))


def verdict(tree, **options):
    result = audit(tree.root, **SPLIT, **options)
    touched = [step["stage"] for step in result["steps"] if step["area"] in ("kubelet", "quota")]
    return "kubelet-will-not-start" in result["findings"], touched


@pytest.mark.parametrize(("marker", "is_sound"), [("/etc/platform/platform.conf", True), ("/etc/other", False)])
def test_only_starlingx_may_record_pods_on_reserved_cpus(tree, marker, is_sound):
    pods = PodTree(tree.cpus().memory(), "v1", "cgroupfs", root="k8s-infra")
    api = pods.add("kube-apiserver", "kube-system", quota=100000, containers={"app": {"cpus": "0-1", "quota": 100000}})
    isolated = pods.add("du", containers={"app": {"cpus": "6"}})
    kubeadm(tree, STATIC, cpuset="/").write(marker, "nodetype=controller\n")
    checkpoint(tree, "2-5", {api.uid: {"app": "0-1"}, isolated.uid: {"app": "6"}})

    refuses, touched = verdict(tree, manage=["kubelet", "quota"], cfs_quota="exclusive_exempt")

    assert (refuses, bool(touched)) == (not is_sound, not is_sound)


@pytest.mark.parametrize("partitioned", [True, False])
def test_openshift_keeps_reserved_cpus_out_of_the_pool_only_under_partitioning(tree, partitioned):
    config = "/etc/kubernetes/kubelet.conf"
    fields = 'cpuManagerPolicy: static\nreservedSystemCPUs: "0-1,6-7"\nsystemReserved: {memory: 2Gi}\n'
    tree.cpus().memory().write(config, HEAD + fields).process(
        700, "kubelet", "0-1", command=["kubelet", f"--config={config}"]
    )
    tree.write("/etc/kubernetes/openshift-workload-pinning" if partitioned else "/etc/other", "{}")
    checkpoint(tree, "2-5", {})

    assert verdict(tree, manage=["kubelet"]) == ((False, []) if partitioned else (True, ["kubelet"]))


@pytest.mark.parametrize("drop_ins", [{}, {f"{K3S_DROP_INS}/00-k3s-defaults.conf": HEAD}])
def test_k3s_has_no_memory_eviction_threshold(tree, drop_ins):
    KubeletHost(
        tree, {"/etc/systemd/system/k3s.service": "", "/etc/rancher/k3s/config.yaml": "", **drop_ins}, "k3s-server"
    ).start()

    result = audit(tree.root, plan=False)

    assert result["allocatable"]["current"]["memory_ki"] == 16 << 20
    assert "no-memory-eviction" in result["findings"]


def test_k3s_options_are_followed_wherever_they_are_given(tree):
    files = {
        "/etc/systemd/system/k3s.service": "[Service]\nExecStart=/usr/local/bin/k3s server -c /srv/k3s.yaml\n",
        "/srv/k3s.yaml": "data-dir: /srv/data\nnode-name: far\nkubelet-arg: [config=/srv/node.yaml]\n",
        "/srv/node.yaml": HEAD + 'reservedSystemCPUs: "0-3"\n',
        "/srv/data/agent/etc/kubelet.conf.d/00-k3s-defaults.conf": HEAD,
    }
    kubelet = KubeletHost(tree, files, "k3s-server", ["/usr/local/bin/k3s", "server"]).start().kubelet

    assert (kubelet.node_name, kubelet.kubeconfig) == ("far", "/srv/data/agent/kubelet.kubeconfig")
    assert str(kubelet.configured.reserved_cpus) == "0-3"

from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.changing import restart
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import service
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from support.kubelets import KubeletHost, kubeadm_files

MEMORY = (16 << 30) - (100 << 20)


@pytest.fixture
def host(tree):
    return KubeletHost(tree, kubeadm_files("healthzPort: 0\n", "--reserved-cpus=0-1")).start()


def as_live(host):
    """Still confined to the tree, but read as a running host would be."""
    machine, copy = host.machine, host.machine
    machine.live, machine.locate = True, copy.locate
    return machine


def test_settled_once_the_device_socket_listens(host, monkeypatch):
    monkeypatch.setattr(service, "age", lambda machine, pid: 1.0)
    assert not service.wait_until_settled(as_live(host), 0)
    assert not service.is_healthy(as_live(host), host.kubelet)
    host.tree.write("/proc/net/unix", "0: 2 0 10000 1 1 9 /var/lib/kubelet/device-plugins/kubelet.sock\n")
    assert service.wait_until_settled(as_live(host), 0)
    assert service.is_healthy(as_live(host), host.kubelet)
    assert not service.wait_until_settled(as_live(host.stop()), 0)


@pytest.mark.parametrize(("answer", "words"), [(6000, ""), (8000, "still shows 8 CPUs"), (Failure("down"), "")])
def test_the_nodes_allocatable_is_awaited(host, monkeypatch, answer, words):
    def read_node(*_, **__):
        if isinstance(answer, Failure):
            raise answer
        return Node("a", {}, True, answer, MEMORY, None)

    observed = replace(observe(host.machine), node=Node("a", {}, True, 8000, MEMORY, None))
    monkeypatch.setattr(restart.apiserver, "read_node", read_node)
    warning = restart.wait_for_node(as_live(host), observed, host.kubelet, 0)
    assert words in warning if words else not warning

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import proof
from support.low_latency import host


@pytest.fixture(autouse=True)
def kubelet_faults(tree, monkeypatch):
    """What the kubelet is found to be after each reboot. It is stable once the list is used up."""
    host(tree)
    faults = []
    monkeypatch.setattr(proof, "kubelet_fault", lambda *_: faults.pop(0) if faults else "")
    return faults

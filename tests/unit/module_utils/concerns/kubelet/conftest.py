import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import stability


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(stability, "HOLD_SECONDS", 0)

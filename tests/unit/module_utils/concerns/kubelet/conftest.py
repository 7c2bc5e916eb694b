import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.changing import restart


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(restart, "HOLD_SECONDS", 0)

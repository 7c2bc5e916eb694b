import contextlib
import errno

import pytest
from support.slices import Slices, run_cpusets
from support.watcher import Watched


class StrictSlices(Slices):
    def set_value(self, path, value):
        if path.endswith("/cpuset.cpus") and "/system-" in path and not self.exists(path):
            raise OSError(errno.ENOENT, "The controller is off here")
        super().set_value(path, value)


@pytest.fixture
def host(tree, capsys, monkeypatch):
    """Converged with pools. An exempt unit keeps system.slice wide."""
    slices = StrictSlices(tree)
    pools = {"workload": "pods", "cpus": "2-5", "pools": {"kube-system": "0-1", "*/du-*": "6-7"}}
    tree.write("/etc/systemd/system/ovs.service")
    run_cpusets(slices, pools, {"workload": "daemons", "cpus": "0-1", "exempt_units": ["ovs.service"]})
    host = Watched(slices, capsys, monkeypatch)
    with contextlib.closing(host.watcher):
        yield host

"""Each generated configuration is given to a real kubelet, and to the audit of a capture of the same guest."""

import base64
import io
import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.refusals.predict import start_refusals
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.refusals.start import Start
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._host.roots import open_root
from lab import binaries, faults, starts
from support.kubelet_configs import generate

CONFIGS = [json.dumps(config) for config in generate()]


@pytest.fixture(scope="module")
def root(guest, controller, tmp_path_factory):
    """The guest with no kubelet, pod or checkpoint."""
    guest.run("systemctl stop kubelet && systemctl kill --signal KILL kubepods.slice; rm /var/lib/kubelet/*_state")
    # A capture has the disk's size only where storage is reserved.
    guest.write(faults.KUBELET_CONFIG, guest.read(faults.KUBELET_CONFIG) + "kubeReserved: {ephemeral-storage: 1Gi}\n")
    guest.write("/root/configs.json", json.dumps(CONFIGS))
    guest.write("/root/starts.py", Path(starts.__file__).read_text())
    folder = tmp_path_factory.mktemp("capture")
    archive = base64.b64decode(controller.module("cpu_split_info", {"capture": True})["archive"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as capture:
        capture.extractall(folder, filter="tar")
    return folder


def predicted(root, minor, config):
    (root / faults.KUBELET_CONFIG.lstrip("/")).write_text(config)
    host = observe(open_root(str(root)))
    kubelet = replace(host.kubelet, version=(1, minor, 0))
    start = Start(kubelet.configured, kubelet, host.topology, host.memory, host.cgroups)
    return " ".join(map(str, start_refusals(start).fatal)) or None


@pytest.mark.parametrize("minor", [34, 29, 24])
def test_predictions_agree_with_a_real_kubelet(minor, root, guest, tmp_path):
    program = "/usr/bin/kubelet"
    if f"v1.{minor}." not in guest.run(f"{program} --version").stdout:
        program = f"/root/kubelet-{minor}"
        guest.run(f"cat > {program} && chmod +x {program}", stdin=binaries.kubelet(f"1.{minor}").read_bytes())

    real = json.loads(guest.run(f"python3 /root/starts.py {program} /root/configs.json", timeout=1800).stdout)

    (tmp_path / "refusals.json").write_text(json.dumps(real))
    print(f"1.{minor}: {len(real)} configurations, of which {real.count(None)} started")
    assert len(real) >= 100
    assert 20 <= real.count(None) <= len(real) - 20
    ours = [predicted(root, minor, config) for config in CONFIGS]
    assert [case for case in zip(CONFIGS, real, ours, strict=True) if bool(case[1]) != bool(case[2])] == []

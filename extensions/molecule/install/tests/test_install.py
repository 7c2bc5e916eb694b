"""Settings that a real kubeadm leaves alone, and other layouts on the real kubelet. The tests run in file order."""

import pytest
from lab import faults
from support.guests import MEMORY, assert_allocatable, assert_placed

DECLARATION = {**MEMORY, "coresplit_platform_cores": 1, "coresplit_vswitch_cores": 1, "coresplit_allow": []}
KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
UNIT_OVERRIDE = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"
KUBEADM = """apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 10.0.2.15}
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs: [{name: node-ip, value: 10.0.2.15}, {name: housekeeping-interval, value: 1m}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificatesDir: /root/pki  # In the usual place it would take the lab's CA for an incomplete one of its own.
---
"""
# As Kubespray writes it: one quoted value over several lines.
KUBESPRAY_ENVIRONMENT = """KUBE_LOG_LEVEL="--v=2"
KUBELET_ARGS="--kubeconfig=/etc/kubernetes/kubelet.conf \\
--config=/etc/kubernetes/kubelet-config.yaml \\
--node-ip=10.0.2.15 --housekeeping-interval=1m \\
"
"""
EXTRA_FLAGS = "/etc/default/kubelet"
# The last variable is the unit's own, so the kubelet starts with the new memory only if that line is edited well.
UNIT_WITH_VARIABLES = f"""[Service]
EnvironmentFile=-{EXTRA_FLAGS}
Environment="SITE_ARGS=--node-ip=10.0.2.15\\x20--system-reserved=memory=50Mi \\
    --housekeeping-interval=1m"
ExecStart=
ExecStart=/usr/bin/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config={faults.KUBELET_CONFIG} \\
    --reserved-cpus=0 $KUBELET_EXTRA_ARGS $SITE_ARGS
"""
DROP_IN = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


@pytest.fixture(scope="module")
def config(guest):
    return guest.read(faults.KUBELET_CONFIG)


def kubelet_start(guest):
    """The phase that `kubeadm init` runs: it writes the kubelet's files anew, and restarts it."""
    guest.run(f"rm -f {faults.KUBELET_CONFIG} && kubeadm init phase kubelet-start --config /root/kubeadm.yaml")
    guest.wait_for_kubelet()
    assert guest.host.file(faults.KUBELET_CONFIG).contains("rotateCertificates")


def test_settings_are_staged_on_a_host_that_kubeadm_has_not_set_up(config, guest, controller):
    guest.write("/root/kubeadm.yaml", KUBEADM + config)
    guest.run(f"systemctl stop kubelet && cd /var/lib/kubelet && rm config.yaml {KUBEADM_FLAGS} *_manager_state")

    run = controller.run("converge", DECLARATION).succeeded()

    assert "Result for controller-0: staged" in run.output
    assert guest.witness().kubelet is None
    assert not guest.host.file(faults.KUBELET_CONFIG).exists


@pytest.mark.parametrize("time", ["first", "second"])
def test_they_are_in_force_after_kubeadm_starts_the_kubelet(guest, time):
    kubelet_start(guest)

    assert_allocatable(guest, 4)
    assert_placed(guest, daemons="0-1", pods="0-1,4-7")
    assert "--reserved-cpus=0-3" in guest.read(f"/proc/{guest.witness().kubelet.pid}/cmdline")


def test_nothing_is_left_to_do_afterwards(controller):
    assert controller.run("converge", DECLARATION).succeeded().recap.changed == 0


def test_kubesprays_layout(config, guest, controller):
    guest.write("/etc/kubernetes/kubelet.env", KUBESPRAY_ENVIRONMENT)
    guest.write("/etc/kubernetes/kubelet-config.yaml", config + "kubeReserved:\n  memory: 50Mi  # kept\n")
    guest.write(
        UNIT_OVERRIDE,
        "[Service]\nEnvironmentFile=-/etc/kubernetes/kubelet.env\n"
        "ExecStart=\nExecStart=/usr/bin/kubelet $KUBE_LOG_LEVEL $KUBELET_ARGS\n",
    )

    result = controller.module("kubelet_reserved", {"reserved_cpus": "0-1", "reserved_memory": "300Mi"})

    assert (result["failed"], result.get("distribution")) == (False, "kubespray"), result
    assert_allocatable(guest, 6, (300 + 50 + 100) * 1024)
    assert "memory: 50Mi  # kept\n" in guest.read("/etc/kubernetes/kubelet-config.yaml")


def test_a_drop_in_folder_that_outranks_the_file(config, guest, controller):
    folder = "/etc/kubernetes/kubelet.conf.d"
    guest.run("rm /etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml")
    guest.write("/etc/kubernetes/base.yaml", config + 'reservedSystemCPUs: "0"\n')
    guest.write(f"{folder}/50-site.conf", DROP_IN + 'reservedSystemCPUs: "0-2"\nsystemReserved: {memory: 1Gi}\n')
    guest.write(
        UNIT_OVERRIDE,
        "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf "
        f"--node-ip=10.0.2.15 --config=/etc/kubernetes/base.yaml --config-dir={folder}\n",
    )

    result = controller.module("kubelet_reserved", {"reserved_cpus": "0-3", "reserved_memory": "200Mi"})

    assert not result["failed"], result
    assert_allocatable(guest, 4, (200 + 100) * 1024)
    assert guest.read("/etc/kubernetes/base.yaml") == config + 'reservedSystemCPUs: "0"\n'


def test_flags_behind_a_bom_and_in_a_units_own_variable(config, guest, controller):
    guest.write(EXTRA_FLAGS, "\ufeffKUBELET_EXTRA_ARGS=--reserved-cpus=0-1 --max-pods=77\n")
    guest.write(faults.KUBELET_CONFIG, config)
    guest.write(UNIT_OVERRIDE, UNIT_WITH_VARIABLES)

    result = controller.module("kubelet_reserved", {"reserved_cpus": "0-1", "reserved_memory": "250Mi"})

    assert not result["failed"], result
    assert "byte order mark" in str(result["warnings"])
    assert_allocatable(guest, 6, (250 + 100) * 1024)
    flags = guest.read(f"/proc/{guest.witness().kubelet.pid}/cmdline").split("\0")
    assert "--reserved-cpus=0-1" in flags
    assert "--max-pods=77" not in flags  # As the warning says, systemd drops that line.

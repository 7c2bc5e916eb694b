"""Plant the faults that the collection is there to mend."""

from __future__ import annotations

import yaml

from lab.guest import Guest
from lab.waiting import wait_until

KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
KUBELET_DEFAULTS = "/etc/default/kubelet"
PLATFORM_CPUS = "0-1"
HANGING = "/run/hanging"
# StarlingX's flags from the report on wrong Allocatable, with 16500Mi scaled to a guest of 4 GiB.
WRONG_ALLOCATABLE_FLAGS = (
    "--cpu-manager-policy=static --system-reserved-cgroup=/system.slice --system-reserved=cpu=2,memory=650Mi"
)
_RESERVATIONS = ("systemReserved", "kubeReserved", "reservedSystemCPUs", "reservedMemory")


def trap_pods_in_slice(guest: Guest, cpus: str = PLATFORM_CPUS) -> None:
    """Modern guest. Plant it after any kubelet restart, since a starting kubelet widens the slice."""
    guest.run(f"systemctl set-property --runtime kubepods.slice AllowedCPUs={cpus}")


def trap_pods_by_runtime(guest: Guest, cpus: str = PLATFORM_CPUS) -> None:
    """Pin containerd, then start the pod `trapped`, which inherits the mask under a wide cpuset."""
    guest.run(f"taskset --all-tasks --cpu-list --pid {cpus} $(systemctl show --value --property MainPID containerd)")
    guest.create_pod("trapped")


def trap_pods_in_cgroup_root(guest: Guest, cpus: str = PLATFORM_CPUS) -> None:
    """Legacy guest: narrow /k8s-infra, children first as cgroup v1 demands."""
    guest.run(
        "for cgroup in $(find /sys/fs/cgroup/cpuset/k8s-infra -depth -type d); do "
        f"echo {cpus} > $cgroup/cpuset.cpus || exit; done"
    )


def reserve_nothing(guest: Guest) -> None:
    """Take reservations out of the kubelet's file. The saved state has none, and then this restarts nothing."""
    config = yaml.safe_load(guest.read(KUBELET_CONFIG))
    kept = {key: value for key, value in config.items() if key not in _RESERVATIONS}
    if kept != config:
        guest.write(KUBELET_CONFIG, yaml.safe_dump(kept, sort_keys=False))
        guest.restart_kubelet()
    wait_until(lambda: guest.allocatable().cpu == guest.capacity().cpu, "Allocatable to equal capacity")


def misspell_quota_key(guest: Guest) -> None:
    """Mean to turn CFS quota off, with a key that the kubelet ignores."""
    guest.write(KUBELET_CONFIG, guest.read(KUBELET_CONFIG) + "cpuCfsQuota: false\n")
    guest.restart_kubelet()


def reserve_as_starlingx_did(guest: Guest) -> None:
    """Legacy guest: the static policy, with two CPUs reserved by count and none for the vswitch."""
    guest.write(KUBELET_DEFAULTS, f"KUBELET_EXTRA_ARGS=--node-ip=10.0.2.15 {WRONG_ALLOCATABLE_FLAGS} --max-pods 110\n")
    guest.run("systemctl stop kubelet && rm -f /var/lib/kubelet/cpu_manager_state")
    guest.restart_kubelet()
    wait_until(lambda: guest.allocatable().cpu == guest.capacity().cpu - 2, "Allocatable to drop")


def reject_reserved_cpus(guest: Guest, cpus: str) -> None:
    """Have the kubelet refuse to start with these CPUs reserved, for a reason that no file on the host shows."""
    guest.write(
        "/usr/local/bin/kubelet",
        f"""#!/bin/sh
case "$*" in *--reserved-cpus={cpus}*) set -- "$@" --max-pods=-1 ;; esac
exec /usr/bin/kubelet "$@"
""",
        mode=0o755,
    )
    unit = guest.read("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf")
    guest.write("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", unit.replace("/usr/bin/", "/usr/local/bin/"))
    guest.run("systemctl daemon-reload")


def hang_before_stopping_kubelet(guest: Guest) -> None:
    """Until the next boot, a call to stop the kubelet makes the file HANGING and goes no further."""
    hang = f"[ -e /run/hang ] && touch {HANGING} && sleep infinity"
    wrapper = f'#!/bin/sh\ncase "$*" in stop*kubelet*) {hang} ;; esac\nexec /usr/bin/systemctl "$@"\n'
    guest.write("/usr/local/bin/systemctl", wrapper, mode=0o755)
    guest.run("touch /run/hang && sync")


def plant_founding_faults(guest: Guest) -> None:
    """Modern guest: trapped pods, nothing reserved, and quota that stays on."""
    reserve_nothing(guest)
    misspell_quota_key(guest)
    trap_pods_in_slice(guest)

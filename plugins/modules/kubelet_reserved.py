#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubelet_reserved
short_description: Set the kubelet's reserved CPUs and memory, and its manager policies
version_added: 1.0.0
author: The coresplit.aio maintainers (@coresplit)
description:
  - Merges the kubelet's files and flags as the kubelet does, and writes each setting where it wins and where
    C(kubeadm upgrade) leaves it. An option that is not given leaves its setting alone. Policies and consents may be
    written in any letter case.
  - Validates the result, clears the checkpoints that it makes invalid, and restarts the kubelet once. A kubelet that
    does not come back stable is rolled back, even if the connection drops.
  - A file that was written after the kubelet started is not taken to be in force. Unless the host shows that the given
    settings are, the kubelet is restarted.
  - Where the kubelet is absent, not yet configured or stopped, the settings are staged and nothing is started.
  - Knows kubeadm, Kubespray, k3s, RKE2, k0s, EKS, the snaps, StarlingX, OpenShift, MicroShift and a plain kubelet.
extends_documentation_fragment:
  - coresplit.aio.attributes
requirements:
  - PyYAML on the host, where the kubelet's files are YAML
options:
  reserved_cpus:
    description:
      - The CPUs to keep out of Allocatable, such as V(0-1,36-37). An empty list unsets them.
      - The kubelet rejects them beside C(systemReservedCgroup) or C(kubeReservedCgroup). Such a setting is dropped if
        it enforces nothing, and refused if it does.
    type: raw
  reserved_memory:
    description:
      - The memory of C(systemReserved), as a quantity such as V(16500Mi), or a map of NUMA node to quantity.
        C(kubeReserved) and the other keys stay. Where a flag hides the files' C(ephemeral-storage) or C(pid), they are
        added to it.
      - Under the V(static) memory manager, C(reservedMemory) is kept equal to the sum that the kubelet requires.
    type: raw
  cpu_manager_policy:
    description: The CPU manager's policy. V(none) also drops the policy's options.
    type: str
    choices: [none, static]
  strict_reservation:
    description: Keep shared pods off the reserved CPUs. Needs policy V(static) and kubelet 1.32 or later.
    type: bool
  cpu_manager_policy_options:
    description: Further options of the V(static) policy, each true or false. Those that are not named stay.
    type: dict
  topology_manager_policy:
    description: The topology manager's policy.
    type: str
    choices: [none, best-effort, restricted, single-numa-node]
  memory_manager_policy:
    description: The memory manager's policy.
    type: str
    choices: [none, static]
  cpu_cfs_quota:
    description: Whether new containers get a CFS quota. For running ones, see M(coresplit.aio.cfs_quota).
    type: bool
  offer_hugepages:
    description: Restart the kubelet if the host's huge pages have changed since it counted them, as it started.
    type: bool
    default: false
    version_added: 1.1.0
  allow:
    description:
      - What the change may do. Without a consent that it needs, nothing is written. Check mode only reports
        RV(needs).
      - V(kubelet_restart) restarts the kubelet. V(pod_move) gives running pods other CPUs, and V(pod_disruption) may
        also fail them. V(override_owner) edits files that StarlingX or OpenShift regenerates.
    type: list
    elements: str
    choices:
      [kubelet_restart, pod_move, pod_disruption, link_reset, reboot, override_owner, degraded_peer, install_packages,
       platform_overload, tracing]
    default: [kubelet_restart]
  timeout:
    description: Seconds for the kubelet to become stable before it is rolled back.
    type: int
    default: 120
  service:
    description:
      - The systemd service that runs the kubelet, where that is not found.
      - This and the two paths are kept on the host with the change, so later runs need not repeat them.
    type: str
  config_file:
    description: The KubeletConfiguration file, where that is not found.
    type: path
  environment_file:
    description:
      - An environment file that holds the kubelet's flags, where that is not found.
      - Its last variable with flags is edited, or else C(KUBELET_EXTRA_ARGS).
    type: path
"""

EXAMPLES = r"""
- name: Reserve the platform's CPUs and memory
  coresplit.aio.kubelet_reserved:
    reserved_cpus: 0-1
    reserved_memory: 1Gi

- name: Turn CFS quota off, naming the kubelet's unit and file in case they cannot be found
  coresplit.aio.kubelet_reserved:
    cpu_cfs_quota: false
    service: kubelet.service
    config_file: /var/lib/kubelet/config.yaml

- name: Give Guaranteed pods whole cores, and keep the others off the reserved CPUs
  coresplit.aio.kubelet_reserved:
    reserved_cpus: 0-1
    cpu_manager_policy: static
    strict_reservation: true
    cpu_manager_policy_options:
      full-pcpus-only: true
    allow: [kubelet_restart, pod_disruption]
"""

RETURN = r"""
distribution:
  description: The layout that was found, or for a host with no kubelet, the one that is expected.
  returned: success
  type: str
  sample: kubeadm
staged:
  description: Whether the settings wait for a kubelet that is not running yet.
  returned: success
  type: bool
restarted:
  description: Whether the kubelet was restarted, or would be.
  returned: success, and when a change that was begun failed
  type: bool
needs:
  description: The consents that the change needs.
  returned: success
  type: list
  elements: str
  sample: [kubelet_restart]
affected_pods:
  description:
    - The running pods that the restart moves, or that the kubelet may not admit again.
    - Those that only move because the V(static) policy is turned on need no consent.
  returned: success
  type: list
  elements: dict
  sample: [{namespace: default, name: db, reason: will not fit, detail: it requests 4 CPUs}]
cleared_checkpoints:
  description: The checkpoints that were invalid for the new settings.
  returned: success
  type: list
  elements: str
  sample: [/var/lib/kubelet/cpu_manager_state]
allocatable:
  description: The node's Allocatable under the new settings.
  returned: success
  type: dict
  sample: {cpu: 32, memory_ki: 17615484}
allocatable_terms:
  description: The terms that RV(allocatable) is the sum of, each with its source.
  returned: success
  type: list
  elements: dict
  sample: [{name: evictionHard, cpu: 0, memory_ki: -102400, source: the kubelet's default}]
rolled_back:
  description: Whether the files are back as they were.
  returned: when a change that was begun failed
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

# Ansible ships only what is imported, and the program that recovers a change at boot is packed from that.
from ..module_utils._agent import main as _agent  # noqa: F401  # pylint: disable=unused-import
from ..module_utils._ansible import ALLOW, execute
from ..module_utils._concerns.kubelet.module import run
from ..module_utils._core.declaration import POLICIES, TOPOLOGY_POLICIES
from ..module_utils._core.option import Choices
from ..module_utils._host.kubelet.service import DEFAULT_TIMEOUT


def main() -> None:
    argument_spec = {
        "reserved_cpus": {"type": "raw"},
        "reserved_memory": {"type": "raw"},
        "cpu_manager_policy": {"type": "str", "choices": Choices(POLICIES)},
        "strict_reservation": {"type": "bool"},
        "cpu_manager_policy_options": {"type": "dict"},
        "topology_manager_policy": {"type": "str", "choices": Choices(TOPOLOGY_POLICIES)},
        "memory_manager_policy": {"type": "str", "choices": Choices(POLICIES)},
        "cpu_cfs_quota": {"type": "bool"},
        "offer_hugepages": {"type": "bool", "default": False},
        "allow": {**ALLOW, "default": ["kubelet_restart"]},
        "timeout": {"type": "int", "default": DEFAULT_TIMEOUT},
        "service": {"type": "str"},
        "config_file": {"type": "path"},
        "environment_file": {"type": "path"},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cfs_quota
short_description: Lift or restore the CFS quota of running pods
version_added: 1.0.0
author: The coresplit.aio maintainers (@coresplit)
description:
  - Lifts the CPU limits of running pods, or puts them back, at both the pod and the container level.
    No container restarts, and memory limits, CPU weights and cpusets stay as they are.
  - A pod's quota is set through systemd where systemd owns its cgroup, and a container's through its runtime,
    so the result outlasts C(systemctl daemon-reload) and the CPU manager's updates.
  - At least one selector is required. With several, a pod must match them all.
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  state:
    description:
      - V(lifted) removes the quota.
      - V(enforced) sets the quota that a new pod would get. Limits come from the API server or a static pod's
        manifest, so they follow a resize. Failing those, they come from the record of what this module lifted.
        A pod whose limits are in neither is listed in
        RV(affected_pods).
      - V(enforced) leaves alone what the kubelet itself exempts. From 1.33, that is containers with exclusive CPUs,
        and their pods.
    type: str
    choices: [lifted, enforced]
    default: lifted
  namespaces:
    description: Select the pods in these namespaces.
    type: list
    elements: str
  names:
    description:
      - Select pods by name. Shell patterns such as V(web-*) work.
      - A static pod's name ends with its node's. A pod that has no log folder goes by its UID.
    type: list
    elements: str
  qos_classes:
    description: Select pods by QoS class, in any letter case.
    type: list
    elements: str
    choices: [Guaranteed, Burstable, BestEffort]
  exclusive_cpus:
    description:
      - V(true) selects the containers that the CPU manager has given exclusive CPUs, and the pod level above them.
      - V(false) selects all other containers, and the pod level of pods that have no exclusive CPUs.
    type: bool
  all:
    description: Select every pod that no other selector rules out.
    type: bool
  allow:
    description:
      - V(pod_disruption) lets the module update a container that has its GPUs from NVIDIA's hook, and would lose them.
        Without it the module names those pods, and changes nothing.
    type: list
    elements: str
    choices:
      [kubelet_restart, pod_move, pod_disruption, link_reset, reboot, override_owner, degraded_peer, install_packages,
       platform_overload, tracing]
notes:
  - A pod or container that starts later gets its quota from the kubelet. To change that, set
    O(coresplit.aio.kubelet_reserved#module:cpu_cfs_quota).
  - systemd keeps a quota in whole percents of a CPU. A difference of less than that is no change.
seealso:
  - module: coresplit.aio.kubelet_reserved
"""

EXAMPLES = r"""
- name: Lift the quota of every running pod
  coresplit.aio.cfs_quota:
    all: true

- name: Stop throttling containers that have CPUs to themselves
  coresplit.aio.cfs_quota:
    exclusive_cpus: true

- name: Put the limits of the shop's web pods back
  coresplit.aio.cfs_quota:
    state: enforced
    namespaces: [shop]
    names: [web-*]

- name: Read throttling figures and change nothing
  coresplit.aio.cfs_quota:
    all: true
  check_mode: true
  changed_when: false  # Check mode reports the quota that it would lift as a change.
  register: throttling
"""

RETURN = r"""
pods:
  description:
    - The selected pods.
    - The counters are the kernel's totals from just before this task. They are 0 for a cgroup that had no quota.
  returned: success
  type: list
  elements: dict
  contains:
    namespace:
      description: The pod's namespace; empty if the pod has no log folder.
      type: str
      sample: shop
    name:
      description: The pod's name.
      type: str
      sample: web-0
    qos_class:
      description: The pod's QoS class.
      type: str
      sample: Burstable
    cpu_limit:
      description: The pod-level quota after this task, in CPUs; null if there is none.
      type: float
      sample: 0.5
    periods:
      description: The CFS periods in which the pod ran.
      type: int
      sample: 1200
    throttled_periods:
      description: The periods in which it used up its quota.
      type: int
      sample: 1130
    throttled_seconds:
      description: The time for which it was throttled, added over its CPUs.
      type: float
      sample: 56.2
    containers:
      description: Each container's C(name), C(cpu_limit), C(periods), C(throttled_periods) and C(throttled_seconds).
      type: list
      elements: dict
affected_pods:
  description: With O(state=enforced), the pods whose CPU limits are unknown. Any limit returns when they are recreated.
  returned: success
  type: list
  elements: dict
  sample:
    - {namespace: shop, name: web-0, reason: needs recreating, detail: nothing on the host tells its CPU limits}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import ALLOW, execute
from ..module_utils._concerns.quota.module import run
from ..module_utils._core.option import Choices
from ..module_utils._core.pods import QOS_CLASSES


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["lifted", "enforced"], "default": "lifted"},
        "namespaces": {"type": "list", "elements": "str"},
        "names": {"type": "list", "elements": "str"},
        "qos_classes": {"type": "list", "elements": "str", "choices": Choices(QOS_CLASSES)},
        "exclusive_cpus": {"type": "bool"},
        "all": {"type": "bool"},
        "allow": ALLOW,
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cgroup_cpuset
short_description: Set the CPUs and memory nodes of cgroups, on cgroup v1, hybrid and v2
version_added: 1.0.0
description:
  - Writes cpusets in an order that the kernel accepts, and reads the effective CPUs back.
  - On v2, a cgroup that systemd owns is set through systemd. A service or slice also gets a drop-in, so that the value
    outlives a reload and a reboot.
  - On v1 a child must fit its parent. A child that had all of its parent's CPUs follows it, and another keeps what
    still fits.
  - A list that the parent does not allow is refused, unless the same task widens the parent.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  state:
    description:
      - V(present) sets the CPUs and memory nodes that each entry gives.
      - V(absent) takes back what this collection set there, with its drop-ins. Each entry then only names a cgroup.
        V(pods) stands for all the pods' cgroups, and V(daemons) for all the others.
      - On a converged host the boot service sets the declared split again. To stop that, use the role C(reset).
    type: str
    choices: [present, absent]
    default: present
    version_added: 2.0.0
  cgroups:
    description:
      - The cgroups, in any order.
      - Each has one of O(cgroups[].path), O(cgroups[].unit) and O(cgroups[].workload).
    type: list
    elements: dict
    required: true
    suboptions:
      path:
        description: A cgroup that exists, by its path in the cpuset hierarchy.
        type: str
      unit:
        description: A systemd unit. For O(state=present) it must be running.
        type: str
      workload:
        description:
          - Every cgroup that runs this kind of work, now and later.
          - V(daemons) is every process but pods, VMs, kernel threads, exempt units and DPDK services.
          - V(pods) leaves alone the cpusets that a container makes inside itself, and those that containers get from a
            static CPU manager, the DRA CPU driver or an NRI resource policy.
          - Under the static policy, V(pods) can leave out only CPUs that the kubelet reserves, and only on cgroup v2
            with the systemd driver.
        type: str
        choices: [daemons, pods]
      cpus:
        description: A CPU list, such as V(0-1,4).
        type: raw
      mems:
        description: A list of NUMA nodes. On v2, a change moves the cgroup's memory. Not for O(cgroups[].workload).
        type: raw
      exempt_units:
        description:
          - With O(cgroups[].workload=daemons), the units whose cpusets stay wide, so that they can pin threads
            anywhere.
          - Left out, the services that are exempt now stay so. So do those of the recorded declaration or, where there
            is none, Open vSwitch's.
          - A service among them that names no CPUs of its own starts on O(cgroups[].cpus).
        type: raw
      pools:
        description:
          - With O(cgroups[].workload=pods), a map of pod pattern to CPU list. A pattern is C(NAMESPACE) or
            C(NAMESPACE/NAME), with globs. Any other pod gets O(cgroups[].cpus), and one with exclusive CPUs keeps them.
          - Running pods move at once, with no restart. Left out, the pools stay. V(false) takes them away.
          - Every new pod starts on O(cgroups[].cpus). The watcher, which the role C(pods) installs, moves one that
            matches; without it, run this task again.
          - It needs cgroup v2 and the systemd driver, and works under any CPU manager policy.
        type: raw
        version_added: 1.1.0
      keep_pinned:
        description:
          - With O(cgroups[].workload=pods), do not widen a cpuset that one pod or container was given, whoever gave it.
            It still loses any CPU that is outside O(cgroups[].cpus), or outside its pool.
          - It is V(true) for every pod, or a list of pod patterns. In any other pod, such a cpuset is taken for a
            leftover unless a known program writes it.
        type: raw
        version_added: 2.0.0
  allow:
    description:
      - V(pod_disruption) lets the module reload systemd, or update a container, where containers have their GPUs from
        NVIDIA's hook and would lose them. Without it the module names those pods, and changes nothing.
    type: list
    elements: str
    choices:
      [kubelet_restart, pod_move, pod_disruption, link_reset, reboot, override_owner, degraded_peer, install_packages,
       platform_overload, tracing]
    version_added: 2.0.0
"""

EXAMPLES = r"""
- name: Keep logins and one service on the first core
  coresplit.aio.cgroup_cpuset:
    cgroups:
      - {unit: user.slice, cpus: 0-1}
      - {path: /system.slice/rsyslog.service, cpus: 0-1, mems: 0}

- name: Give that service its CPUs back
  coresplit.aio.cgroup_cpuset:
    state: absent
    cgroups:
      - {unit: rsyslog.service}

- name: Confine every daemon, and keep pods off the vswitch's core
  coresplit.aio.cgroup_cpuset:
    cgroups:
      - {workload: daemons, cpus: 0-1}
      - {workload: pods, cpus: "0-1,4-7"}

- name: Put Kubernetes' own pods on the first core, and the others on the rest
  coresplit.aio.cgroup_cpuset:
    cgroups:
      - {workload: pods, cpus: 2-7, pools: {kube-system: 0-1}}
"""

RETURN = r"""
cgroups:
  description:
    - For each entry, the CPUs that the kernel gives it.
    - In check mode they are those that it would give or, with O(state=absent), those that it gives now.
  returned: success
  type: list
  elements: dict
  sample: [{name: /user.slice, effective_cpus: 0-1}]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import ALLOW, execute
from ..module_utils._concerns.placement.cpusets.module import run


def main() -> None:
    entry = {
        "path": {"type": "str"},
        "unit": {"type": "str"},
        "workload": {"type": "str", "choices": ["daemons", "pods"]},
        "cpus": {"type": "raw"},
        "mems": {"type": "raw"},
        "exempt_units": {"type": "raw"},
        "pools": {"type": "raw"},
        "keep_pinned": {"type": "raw"},
    }
    argument_spec = {
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "cgroups": {"type": "list", "elements": "dict", "required": True, "options": entry},
        "allow": ALLOW,
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

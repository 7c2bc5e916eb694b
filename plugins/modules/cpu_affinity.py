#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_affinity
short_description: Pin the threads of running processes to CPUs, or let them float
version_added: 1.0.0
description:
  - Sets the affinity mask of every thread of the selected processes, including threads that start meanwhile, and reads
    each mask back.
  - A process is selected if any selector matches it and O(exclude) does not. Giving no selector is an error.
  - The kernel cuts a mask down to the process's cpuset. A thread that has all it can get of O(cpus) is already right.
  - Only O(pids) moves a DPDK poll thread, a VM, a container with exclusive CPUs, or a node-bound or IRQ kernel thread.
  - Pinning PID 1 or a container runtime is refused, because every new container would inherit the mask.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
requirements:
  - psutil, for O(names) and O(users)
options:
  state:
    description:
      - V(pinned) keeps the threads on O(cpus).
      - V(floating) allows every CPU, so that the threads follow their cpuset when it grows.
    type: str
    choices: [pinned, floating]
    default: pinned
  cpus:
    description: A list of online CPUs, such as V(0-1,4). Required for O(state=pinned), and refused otherwise.
    type: raw
  pids:
    description: Selects processes by id.
    type: raw
  names:
    description: Selects processes by name. Shell wildcards work.
    type: list
    elements: str
  users:
    description: Selects processes by their real user, as a login name or a UID. Kernel threads belong to nobody.
    type: list
    elements: str
  units:
    description: Selects the processes of systemd services, scopes and slices. V(.service) may be left out.
    type: raw
  cgroups:
    description: Selects the processes in and below cgroups, such as V(/system.slice).
    type: list
    elements: str
  kernel_threads:
    description: Selects kernel threads, and C(kthreadd) with them, whose mask later ones take on recent kernels.
    type: bool
    default: false
  inherited:
    description:
      - Selects PID 1, container runtimes and their shims, and the pod threads that inherited a narrow mask from them.
      - A pod thread counts only if its mask is its sandbox's, so a pod that pins itself keeps its pinning.
      - Needs O(state=floating).
    type: bool
    default: false
  trapped_on:
    description:
      - With O(inherited), also selects each container whose threads all have exactly these CPUs as their mask, while
        its cpuset has more. That is how a C(taskset) script leaves it. Give the platform CPUs.
    type: raw
    version_added: 1.1.0
  platform_pods:
    description:
      - Pods that belong on the platform CPUs, which O(trapped_on) therefore does not select.
      - Each is C(NAMESPACE) or C(NAMESPACE/NAME), with optional wildcards.
    type: raw
    version_added: 2.0.0
  exclude:
    description: Processes to leave out, each a PID, a full unit name, or a process name with optional wildcards.
    type: list
    elements: str
notes:
  - A mask lasts as long as its thread. For something lasting, use M(coresplit.aio.cgroup_cpuset).
  - Moving your own processes needs no root. Outside this collection's roles the module writes no file, so the reset
    playbook does not undo it.
  - A pin that covers a whole cpuset cannot be seen. O(state=floating) clears it, and reports no change.
"""

EXAMPLES = r"""
- name: Keep a service and a batch user on the first core
  coresplit.aio.cpu_affinity:
    units: [rsyslog.service]
    users: [backup]
    cpus: 0-1

- name: Free the pods that a pinned containerd has trapped
  coresplit.aio.cpu_affinity:
    inherited: true
    state: floating

- name: Move kernel threads off the application cores, but not the NIC's pollers
  coresplit.aio.cpu_affinity:
    kernel_threads: true
    exclude: [napi/*]
    cpus: 0-1
"""

RETURN = r"""
processes:
  description: How many processes were selected.
  returned: success
  type: int
  sample: 12
moved:
  description: How many threads have a new mask, or in check mode would have.
  returned: success
  type: int
  sample: 340
moved_processes:
  description:
    - The processes of those threads, up to the 100 with the lowest PIDs.
    - C(name) is the kernel's short name, never a command line. C(before) and C(after) are the moved threads' CPUs.
  returned: success
  type: list
  elements: dict
  sample: [{pid: 812, name: rsyslogd, threads: 4, before: 0-7, after: 0-1}]
  version_added: 2.0.0
unmovable:
  description:
    - How many threads did not get the mask, by reason. They never count as a change.
    - The kernel refuses V(bound) (per-CPU threads and workers), V(outside_cpuset), V(deadline) (C(SCHED_DEADLINE)) and
      V(not_permitted) (another user's).
    - The module spares V(node_bound), V(irq_thread), V(poll_thread), V(vm) and V(exclusive_cpus).
    - V(exited) ended during the sweep, and V(not_kept) had its old mask again when it was read back.
  returned: success
  type: dict
  sample: {bound: 74, node_bound: 4}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import execute
from ..module_utils._concerns.placement.masks.module import run


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["pinned", "floating"], "default": "pinned"},
        "cpus": {"type": "raw"},
        "pids": {"type": "raw"},
        "names": {"type": "list", "elements": "str"},
        "users": {"type": "list", "elements": "str"},
        "units": {"type": "raw"},
        "cgroups": {"type": "list", "elements": "str"},
        "kernel_threads": {"type": "bool", "default": False},
        "inherited": {"type": "bool", "default": False},
        "trapped_on": {"type": "raw"},
        "platform_pods": {"type": "raw"},
        "exclude": {"type": "list", "elements": "str"},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_usage_info
short_description: Measure how large a host's platform should be, and who disturbs its dedicated CPUs
version_added: 2.0.0
description:
  - Reads the kernel's counters twice, O(seconds) apart, on a host under its real load.
  - Returns the CPU time, waiting and memory of each daemon and platform pod, and the cores and memory that they need.
  - Names what else ran on each vswitch, isolated and exclusive CPU.
  - Takes the same declaration as M(coresplit.aio.cpu_split_info), and works before any split exists.
  - Changes nothing.
author:
  - The coresplit.aio maintainers (@coresplit)
requirements:
  - PyYAML, to read the kubelet's files
extends_documentation_fragment:
  - coresplit.aio.attributes
  - coresplit.aio.declaration
options:
  seconds:
    description: How long to measure, in whole seconds from 1 to 3600.
    type: raw
    default: 30
  trace:
    description:
      - Also trace the kernel, to catch short-lived tasks, the sender of an IPI and why the tick goes on.
      - Needs V(tracing) in O(allow). Check mode starts no trace.
    type: bool
    default: false
  allow:
    description:
      - V(tracing) lets the module turn a private kernel trace on and off, which briefly interrupts every CPU.
      - Any other consent of C(coresplit_allow) is accepted, and has no effect here.
    type: list
    elements: str
  root:
    description:
      - A capture, or a folder that mirrors C(/).
      - Nothing runs in such a copy, so the result has only its memory, its history and the advice from those.
    type: path
    default: /
seealso:
  - module: coresplit.aio.cpu_split_info
"""

EXAMPLES = r"""
- name: Measure for ten seconds
  coresplit.aio.cpu_usage_info:
    seconds: 10
  register: usage

- name: Show the advice
  ansible.builtin.debug:
    var: usage.recommendation

- name: See who would disturb an isolated core
  coresplit.aio.cpu_usage_info:
    seconds: 5
    isolated_cores: 1
"""

RETURN = r"""
seconds:
  description: How long was measured. Zero for a copy of a host.
  returned: success
  type: int
traced:
  description: Whether a kernel trace ran.
  returned: success
  type: bool
host:
  description: The host's name, cgroup version and memory.
  returned: success
  type: dict
  sample: {name: edge-17a, cgroups: v2, memory_ki: 65536000}
topology:
  description: As M(coresplit.aio.cpu_split_info) returns it.
  returned: success
  type: dict
layout:
  description: As M(coresplit.aio.cpu_split_info) returns it.
  returned: success
  type: dict
declaration:
  description: As M(coresplit.aio.cpu_split_info) returns it.
  returned: success
  type: dict
cpus:
  description:
    - Each online CPU, with its function and the pod that holds it alone, if any.
    - C(busy), C(interrupts) and C(steal) are parts of the time, from 0 to 1. They are null for a copy of a host.
  returned: success
  type: list
  elements: dict
  sample: [{cpu: 0, function: platform, exclusive: null, busy: 0.42, interrupts: 0.01, steal: 0}]
platform:
  description:
    - What daemons and platform pods used, wherever they ran. VMs, poll threads and this module are left out.
    - CPU figures are in CPUs. The totals are null for a copy of a host.
  returned: success
  type: dict
  contains:
    cpus:
      description: The declared platform CPUs.
      type: str
    cpu_count:
      description: How many CPUs those are.
      type: int
    cores:
      description: How many cores those are on.
      type: int
    memory_reserved_ki:
      description: The declared platform memory.
      type: int
    cpu_used:
      description: The CPU time used.
      type: float
    cpu_waiting:
      description: How many threads were waiting for a CPU, on average.
      type: float
    cpu_demand:
      description: The CPU time that would have been used with no waiting.
      type: float
    memory_used_ki:
      description: The memory held that the kernel cannot reclaim. Null for a copy that lacks the counters.
      type: int
    consumers:
      description: The same figures for each unit and pod, busiest first. C(kind) is V(daemon) or V(pod).
      type: list
      elements: dict
      sample: [{owner: agent.service, kind: daemon, cpu: 1.9, waiting: 1.1, demand: 3.0, memory_ki: 81920}]
recommendation:
  description: How large the platform should be. Null for a copy of a host that has no history.
  returned: success
  type: dict
  contains:
    platform_cores:
      description: A value for C(coresplit_platform_cores).
      type: int
    platform_memory:
      description: A value for C(coresplit_platform_memory).
      type: str
      sample: 1280Mi
    platform_memory_ki:
      description: The same amount, as a number.
      type: int
    basis:
      description: What was measured, for how long, and the headroom.
      type: str
    cpu_demand:
      description: The demand that the advice rests on, from the sample or the history.
      type: float
    memory_used_ki:
      description: The memory that the advice rests on, from the sample or the history.
      type: int
    history_hours:
      description: How many hours the history has.
      type: int
history:
  description: The watcher's hourly peaks of the last 14 days, oldest first. Hours in which it did not run are missing.
  returned: success
  type: list
  elements: dict
  sample: [{time: "2026-03-01T19:00:00Z", cpu_demand: 0.4, memory_used_ki: 912000, busiest: kubelet.service}]
findings:
  description: The audit's C(platform-too-small) and C(platform-too-large), judged by this measurement.
  returned: success
  type: list
  elements: dict
disturbances:
  description: What used a vswitch, isolated or exclusive CPU, other than that CPU's owner. The worst comes first.
  returned: success
  type: list
  elements: dict
  contains:
    cpu:
      description: The CPU that was disturbed.
      type: int
    kind:
      description: V(task), V(pod), V(kernel_thread), V(irq), V(softirq), V(ipi) or V(tick).
      type: str
    owner:
      description: The unit, pod, device or kernel thread that did it. V(kernel) where no sender of IPIs is known.
      type: str
      sample: agent.service
    count:
      description: How often it ran there, or interrupted.
      type: int
    time_ms:
      description: For how long it ran. Null for interrupts.
      type: float
    detail:
      description: What was seen.
      type: str
    fix:
      description: What to do about it.
      type: str
dedicated_cpus:
  description:
    - Each vswitch, isolated and exclusive CPU, with its owner and its totals. One that could not be read is null.
    - C(other_tasks) is how often anything but the owner ran there. C(owner_wait_ms) is how long the owner had to wait.
  returned: success
  type: list
  elements: dict
  sample:
    - {cpu: 6, function: isolated, owner: ran/du-0, tickless: true, ticks: 3, device_irqs: 0, ipis: 1, softirqs: 2,
       other_tasks: 1, other_tasks_ms: 0.02, owner_wait_ms: 0.03}
unchecked:
  description: What could not be measured, and why.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import execute
from ..module_utils._concerns.registry import OPTIONS
from ..module_utils._core.demand import DEFAULT_SECONDS
from ..module_utils._engine import measure


def main() -> None:
    argument_spec = {
        **{name: option.spec for name, option in OPTIONS.items()},
        "seconds": {"type": "raw", "default": DEFAULT_SECONDS},
        "trace": {"type": "bool", "default": False},
        "allow": {"type": "list", "elements": "str"},
        "root": {"type": "path", "default": "/"},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), measure.run)


if __name__ == "__main__":
    main()

#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_split_info
short_description: Observe a host's CPU split, and say what is wrong and what would mend it
version_added: 1.0.0
description:
  - Reads the CPU topology, cgroups, threads, IRQs and the running kubelet, and gives each online CPU one function.
  - Returns where the host differs from that, as findings and as the steps that the C(converge) role would run.
  - An option that is unset comes from a label, the host's StarlingX files, the declaration last applied, the running
    kubelet or the default, in that order. RV(declaration) says which.
  - Wherever a NUMA node is a key, a NIC's name or a PCI address may stand for its node. Choices take any letter case.
  - Changes nothing.
author:
  - The coresplit.aio maintainers (@coresplit)
requirements:
  - PyYAML, to read the kubelet's files
  - psutil, for the load sample only
extends_documentation_fragment:
  - coresplit.aio.attributes
  - coresplit.aio.declaration
options:
  root:
    description:
      - A folder that mirrors C(/), a capture or an unpacked sosreport.
      - With any other root than V(/), the live machine is never consulted.
    type: path
    default: /
  plan:
    description:
      - Whether to work out RV(steps).
      - With V(false), a host that could not safely be changed yields findings instead of a refusal.
    type: bool
    default: true
  sample_seconds:
    description: How long to watch load and throttling. With V(0), the findings that need a sample are unchecked.
    type: raw
    default: 0
  capture:
    description: Return only RV(archive), for an audit somewhere else.
    type: bool
    default: false
  only:
    description: Private to the roles, which name the areas of a narrow run with it.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: See what two platform cores and one vswitch core would mean
  coresplit.aio.cpu_split_info:
    platform_cores: 2
    vswitch_cores: 1
    platform_memory: 1Gi
  register: split

- name: Examine a capture of another host
  coresplit.aio.cpu_split_info:
    root: /var/tmp/edge-17.tar.gz
    plan: false
"""

RETURN = r"""
topology:
  description: The online CPUs, those that the kernel booted as isolated, and each NUMA node's cores.
  returned: unless O(capture=true)
  type: dict
  sample: {online: 0-3, boot_isolated: "", nodes: [{id: 0, cpus: 0-3, cores: [0-1, 2-3]}]}
layout:
  description: Each function's CPUs, where pods may run, and what the kubelet reserves.
  returned: unless O(capture=true)
  type: dict
  sample: {platform: 0-1, vswitch: 2-3, isolated: "", application: 4-35, pods: "0-1,4-35", reserved: 0-3}
declaration:
  description: Each value that was used, and where it came from.
  returned: unless O(capture=true)
  type: dict
  sample: {cpu_manager_policy: {value: none, source: running kubelet}}
allocatable:
  description:
    - Allocatable now, and by the declaration. Null where it cannot be told.
    - The first is the Node's own figure if the API server answers. If not, it follows from the kubelet's settings.
  returned: unless O(capture=true)
  type: dict
  sample: {current: {cpu: 36, memory_ki: 34511484}, planned: {cpu: 32, memory_ki: 17615484}}
allocatable_terms:
  description: The terms that each of RV(allocatable) is the sum of, with their sources.
  returned: unless O(capture=true)
  type: dict
  sample: {current: [{name: evictionHard, cpu: 0, memory_ki: -102400, source: the kubelet's default}], planned: []}
usage:
  description:
    - The CPUs that each kind of work may run on now. Null for a kind that could not be looked at.
    - C(irqs) are those that can be moved. C(managed_irqs) is where the device queues that the kernel places fire.
    - C(exempt) are the threads of exempt units, other than poll threads.
  returned: unless O(capture=true)
  type: dict
  sample: {daemons: 0-7, pods: 0-1, exclusive: "", vms: "", poll_threads: "2", irqs: 0-7, managed_irqs: "1,5"}
holders:
  description: Who is behind C(exclusive) and C(exempt) in RV(usage). Each is a list of C(name) and C(cpus).
  returned: unless O(capture=true)
  type: dict
  version_added: 2.0.0
pod_states:
  description: Private to the roles, which compare the pods before and after a run. Otherwise null.
  returned: unless O(capture=true)
  type: dict
  version_added: 2.0.0
throttled:
  description: The 50 most throttled pods that still have a quota, counted since they started.
  returned: unless O(capture=true)
  type: list
  elements: dict
  sample: [{namespace: default, name: busy, periods: 200, throttled_periods: 180}]
host:
  description: The host's name and cgroup version, whether a run is changing it, and its kubelet and StarlingX role.
  returned: unless O(capture=true)
  type: dict
  sample: {name: edge-17a, cgroups: v2, busy: false, kubelet: {running: true, healthy: true}, starlingx: null}
findings:
  description: What is wrong, worst first.
  returned: unless O(capture=true)
  type: list
  elements: dict
  contains:
    id:
      description: The finding's lasting name.
      type: str
      sample: pods-confined-to-platform
    severity:
      description: V(error), V(warning) or V(info).
      type: str
    message:
      description: What is wrong.
      type: str
    evidence:
      description: The files, processes and values that show it.
      type: list
      elements: str
    fix:
      description: What mends it.
      type: str
steps:
  description: What would be changed, in order. Keys that are not listed here are private.
  returned: unless O(capture=true)
  type: list
  elements: dict
  contains:
    module:
      description: The module that makes the change.
      type: str
      sample: kubelet_reserved
    needs:
      description: The consents that it needs.
      type: list
      elements: str
      sample: [kubelet_restart]
    affected_pods:
      description: The pods that are C(moved), C(will not fit), C(will fail), C(may fail) or C(needs recreating).
      type: list
      elements: dict
      sample: [{namespace: default, name: busy, reason: moved, detail: to CPUs 0-7}]
    warnings:
      description: Harm that it may do, and that needs no consent.
      type: list
      elements: str
      version_added: 1.1.0
    overload:
      description:
        - What would not fit on the platform, with its biggest consumers.
        - A plan that confines something, or shrinks the platform, watches a live host for two seconds to tell.
      type: list
      elements: str
      version_added: 2.0.0
    only_pods:
      description: Whether it needs no consent, and changes nothing that outlasts a running pod.
      type: bool
      version_added: 2.0.0
unchecked:
  description: What could not be checked, and why.
  returned: unless O(capture=true)
  type: list
  elements: str
stamp:
  description: Private to the roles, which use it to notice another run.
  returned: unless O(capture=true)
  type: str
archive:
  description: A gzipped tar file, in base64, that O(root) accepts. It holds no key, token or process environment.
  returned: when O(capture=true)
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

# Ansible ships only what is imported, and the boot service's program is packed from that.
from ..module_utils._agent import main as _agent  # noqa: F401  # pylint: disable=unused-import
from ..module_utils._ansible import execute
from ..module_utils._concerns.registry import OPTIONS
from ..module_utils._engine import info


def main() -> None:
    argument_spec = {
        **{name: option.spec for name, option in OPTIONS.items()},
        "root": {"type": "path", "default": "/"},
        "plan": {"type": "bool", "default": True},
        "sample_seconds": {"type": "raw", "default": 0},
        "only": {"type": "list", "elements": "str"},
        "capture": {"type": "bool", "default": False},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), info.run)


if __name__ == "__main__":
    main()

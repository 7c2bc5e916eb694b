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
  - Changes nothing.
author:
  - The coresplit.aio maintainers (@coresplit)
requirements:
  - PyYAML, to read the kubelet's files
  - psutil, for the load sample only
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  platform_cores:
    description:
      - Whole physical cores for host daemons, as a count or as a map of NUMA node to count.
      - Wherever a NUMA node is a key, a NIC's name or a PCI address may stand for its node.
      - The default is the fewest cores that give two logical CPUs.
    type: raw
  platform_cpus:
    description: The platform's CPUs as a list, such as V(0-1), in place of O(platform_cores).
    type: raw
  vswitch_cores:
    description: Whole cores for the virtual switch, as a count or as a map of NUMA node to count.
    type: raw
  vswitch_cpus:
    description: The virtual switch's CPUs as a list, in place of O(vswitch_cores).
    type: raw
  isolated_cores:
    description: Whole cores kept from daemons and ordinary pods, as a count or as a map of NUMA node to count.
    type: raw
  isolated_cpus:
    description: The isolated CPUs as a list, in place of O(isolated_cores).
    type: raw
  allow_split_cores:
    description: Whether a CPU list may hold one thread of a core without its sibling.
    type: raw
  platform_memory:
    description:
      - Memory that the kubelet reserves, as one amount such as V(16500Mi) or as a map of NUMA node to amount.
      - Unset, it is what the kubelet reserves. Only if that is nothing, the default is 10000Mi and 1000Mi for each
        further NUMA node with CPUs, at most an eighth of all memory.
    type: raw
  cpu_manager_policy:
    description: The kubelet's CPU manager policy, V(none) or V(static).
    type: raw
  strict_reservation:
    description: Whether shared pods stay off reserved CPUs. Needs the static policy and kubelet 1.32 or later.
    type: raw
  labels:
    description:
      - A map with C(openstack-compute-node), C(kube-cpu-mgr-policy) or C(kube-topology-mgr-policy), which outranks
        the Node's own labels.
      - The Node is never labelled.
    type: raw
  cfs_quota:
    description: V(enabled), V(disabled), or V(exclusive_exempt) to lift it only from containers with exclusive CPUs.
    type: raw
  exempt_units:
    description:
      - The systemd units whose poll threads, and the CPUs that they chose, are left alone. Their other threads run on
        the platform CPUs.
      - The default is Open vSwitch's.
    type: raw
  manage:
    description:
      - What steps may touch, out of V(daemons), V(pods), V(kubelet), V(quota) and V(irqs). The default is all.
      - An area that is taken out is left whole if it lasts with no help from our services. Otherwise it is undone.
    type: raw
  cpu_manager_policy_options:
    description: Options of the static policy, as a map such as C(full-pcpus-only) to V(true). V(false) removes one.
    type: raw
    version_added: 1.1.0
  topology_manager_policy:
    description: V(none), V(best-effort), V(restricted) or V(single-numa-node). Unset, the kubelet keeps its own.
    type: raw
    version_added: 1.1.0
  memory_manager_policy:
    description: V(none) or V(static). The kubelet's C(reservedMemory) then follows from O(platform_memory).
    type: raw
    version_added: 1.1.0
  kubelet_timeout:
    description: Seconds for a restarted kubelet to become stable, before it is rolled back. The default is 120.
    type: raw
    version_added: 1.1.0
  pod_placement:
    description:
      - V(floating), the default, lets every pod run on the same CPUs.
      - V(pools) puts each pod on the platform, isolated or application CPUs. It needs cgroup v2 and the systemd driver.
    type: raw
    version_added: 1.1.0
  platform_pods:
    description:
      - With pools, the pods for the platform CPUs, as C(NAMESPACE) or C(NAMESPACE/NAME) with globs.
      - The default is V(kube-system).
    type: raw
    version_added: 1.1.0
  isolated_pods:
    description: With pools, the pods for the isolated CPUs, as patterns or as a map of pattern to some of those CPUs.
    type: raw
    version_added: 1.1.0
  watch:
    description:
      - Whether a service on the host keeps the split between runs. It confines new scopes and containers, steers late
        IRQs, lifts the quota of new exclusive containers, and logs other drift.
      - The default is true wherever one of those can happen.
    type: raw
    version_added: 1.1.0
  metrics_file:
    description: A C(.prom) file on the host, in which that service keeps the metrics of its own audits.
    type: raw
    version_added: 1.1.0
  ignore_findings:
    description: Ids of findings that do not count in O(metrics_file). This module returns them all the same.
    type: raw
    version_added: 2.0.0
  hugepages:
    description: A map of page size to a count, or to a map of NUMA node to count.
    type: raw
    version_added: 1.1.0
  ovs_pmd:
    description: Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs.
    type: raw
    version_added: 1.1.0
  irq_devices:
    description: A map of NIC, PCI address or IRQ name to the CPUs for its IRQs, in place of the platform's.
    type: raw
    version_added: 1.1.0
  boot_isolation:
    description: The functions whose CPUs boot isolated, out of V(vswitch), V(isolated) and V(application).
    type: raw
    version_added: 1.1.0
  boot_arguments:
    description: Further kernel boot arguments, as a list.
    type: raw
    version_added: 1.1.0
  reboot:
    description: V(trial) to try new boot arguments in one reboot, or V(later) to write them untried.
    type: raw
    version_added: 1.1.0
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
from ..module_utils._concerns.registry import option_names
from ..module_utils._engine import info


def main() -> None:
    argument_spec = {
        **{name: {"type": "raw"} for name in option_names()},
        "root": {"type": "path", "default": "/"},
        "plan": {"type": "bool", "default": True},
        "sample_seconds": {"type": "raw", "default": 0},
        "only": {"type": "list", "elements": "str"},
        "capture": {"type": "bool", "default": False},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), info.run)


if __name__ == "__main__":
    main()

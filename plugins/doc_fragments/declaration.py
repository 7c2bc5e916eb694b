# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that declare a split. Written by tests/generate.py."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  platform_cores:
    description: >-
      Whole physical cores for host daemons: a count, or a map of NUMA node to count. Default: the fewest that give two
      CPUs; one CPU on a host with two.
    type: raw
  vswitch_cores:
    description: "Whole cores for the virtual switch: a count, or a map of NUMA node to count. Default: C(0)."
    type: raw
  isolated_cores:
    description: >-
      Whole cores kept from daemons and ordinary pods: a count, or a map of NUMA node to count. Default: C(0).
    type: raw
  platform_cpus:
    description: A CPU list, in place of O(platform_cores).
    type: raw
  vswitch_cpus:
    description: A CPU list, in place of O(vswitch_cores).
    type: raw
  isolated_cpus:
    description: A CPU list, in place of O(isolated_cores).
    type: raw
  allow_split_cores:
    description: "Whether a CPU list may take one thread of a core and leave its sibling. Default: C(false)."
    type: bool
  platform_memory:
    description: >-
      Memory that the kubelet reserves: a quantity such as C(16500Mi), or a map of NUMA node to quantity. Default: what
      the kubelet reserves. If that is nothing: 10000Mi, plus 1000Mi per further node with CPUs, and at most an eighth
      of memory.
    type: raw
  cpu_manager_policy:
    description: "The kubelet's CPU manager policy. Default: C(none)."
    type: str
    choices: [none, static]
  strict_reservation:
    description: >-
      Whether shared pods stay off reserved CPUs. Needs C(static) and kubelet 1.32 or later. Default: C(false).
    type: bool
  labels:
    description: >-
      A map with C(openstack-compute-node) (C(enabled), C(disabled)), C(kube-cpu-mgr-policy) or
      C(kube-topology-mgr-policy). It is read in place of the Node's own labels, and never written to the Node. Default:
      the Node's labels.
    type: dict
  cfs_quota:
    description: >-
      Whether pods' CPU limits are enforced. C(exclusive_exempt) lifts them only from pods with exclusive CPUs. Default:
      C(enabled).
    type: str
    choices: [enabled, disabled, exclusive_exempt]
  exempt_units:
    description: >-
      systemd units that keep their poll threads and the CPUs that they chose. Their other threads run on the platform
      CPUs. Default: Open vSwitch's units.
    type: list
    elements: str
  manage:
    description: >-
      What may be changed. Leave out what another tool owns. An area that you take out is left whole or undone whole.
      Default: all of them.
    type: list
    elements: str
    choices: [daemons, pods, kubelet, quota, irqs]
  hugepages:
    description: A map of huge page size to a count, or to a map of NUMA node to count.
    type: dict
    version_added: 1.1.0
  cpu_manager_policy_options:
    description: "A map of the C(static) policy's options, such as C({full-pcpus-only: true}). C(false) removes one."
    type: dict
    version_added: 1.1.0
  topology_manager_policy:
    description: The kubelet's topology manager policy.
    type: str
    choices: [none, best-effort, restricted, single-numa-node]
    version_added: 1.1.0
  memory_manager_policy:
    description: >-
      The kubelet's memory manager policy. C(reservedMemory) follows from the platform memory and the eviction
      threshold.
    type: str
    choices: [none, static]
    version_added: 1.1.0
  kubelet_timeout:
    description: "Seconds for a restarted kubelet to become stable, before it is rolled back. Default: C(120)."
    type: int
    version_added: 1.1.0
  pod_placement:
    description: >-
      Where pods run. C(floating) gives every pod the same CPUs. C(pools) puts each on the platform, isolated or
      application CPUs, and needs cgroup v2 and the systemd driver. Default: C(floating).
    type: str
    choices: [floating, pools]
    version_added: 1.1.0
  platform_pods:
    description: >-
      Patterns of the pods for the platform CPUs: C(NAMESPACE) or C(NAMESPACE/NAME), with globs. Default:
      C([kube-system]).
    type: list
    elements: str
    version_added: 1.1.0
  isolated_pods:
    description: >-
      With pools, patterns of the pods for the isolated CPUs, or a map of pattern to some of those CPUs. A map may also
      give a pod vswitch CPUs, and it then gets the platform CPUs too.
    type: raw
    version_added: 1.1.0
  ovs_pmd:
    description: >-
      Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs. It is part of C(daemons). Default:
      C(false).
    type: bool
    version_added: 1.1.0
  protect_platform_memory:
    description: >-
      Whether the daemons are shielded from reclaim, up to the platform memory. It never caps them. Needs cgroup v2.
      Default: C(false).
    type: bool
    version_added: 2.0.0
  nic_queues:
    description: >-
      A map of NIC to its number of queues, or to a function for one on each of its CPUs. A change needs the consent
      C(link_reset). It is part of C(irqs).
    type: dict
    version_added: 2.0.0
  irq_devices:
    description: A map of NIC, bond, VLAN, PCI address or name in C(/proc/interrupts) to the CPUs for its IRQs.
    type: dict
    version_added: 1.1.0
  quiet_kernel:
    description: >-
      Whether the kernel's housekeeping is kept off dedicated CPUs. It is part of C(irqs). Default: C(false).
    type: bool
    version_added: 2.0.0
  power:
    description: >-
      A map of function to its CPUs' power settings. Those are C(governor), C(min_mhz), C(max_mhz), C(energy_preference)
      and C(resume_latency_us).
    type: dict
    version_added: 2.0.0
  live_isolation:
    description: >-
      The functions whose CPUs are isolated with no reboot while one pod has them to itself. It needs pools and Linux
      6.7. C([]) turns it off.
    type: list
    elements: str
    choices: [isolated, application]
    version_added: 2.0.0
  watch:
    description: >-
      Whether the watcher, a service on the host, keeps the split between runs. Default: C(true) wherever it has a job.
    type: bool
    version_added: 1.1.0
  metrics_file:
    description: A C(.prom) file on the host, which the watcher keeps fresh. C("") turns it off.
    type: str
    version_added: 1.1.0
  ignore_findings:
    description: >-
      Ids of findings that do not count against a host. That holds in an audit, in a converge's result, and in the
      watcher's metrics. They are still listed.
    type: list
    elements: str
    version_added: 2.0.0
  boot_isolation:
    description: The functions whose CPUs boot isolated.
    type: list
    elements: str
    choices: [vswitch, isolated, application]
    version_added: 1.1.0
  boot_arguments:
    description: Further boot arguments, as a list. Those about CPUs or huge pages are checked against the declaration.
    type: raw
    version_added: 1.1.0
  reboot:
    description: >-
      When new boot arguments take effect. C(trial) tries them in one reboot, and needs the consent C(reboot). C(later)
      writes them untried. Default: C(trial).
    type: str
    choices: [trial, later]
    version_added: 1.1.0
"""

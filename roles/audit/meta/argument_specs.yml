---
argument_specs:
  main:
    short_description: Check a host's split of cores, and change nothing
    description:
      - Shows each host's CPU map and findings, writes the reports, then fails the hosts that have an error.
      - Every variable is optional, and null means unset. C(converge) describes in full those that it shares.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    # Written by tests/generate.py. It has no `choices`, which would refuse another letter case.
    options:
      coresplit_platform_cores:
        description: "Whole physical cores for host daemons: a count, or a map of NUMA node to count."
        type: raw
      coresplit_vswitch_cores:
        description: "Whole cores for the virtual switch: a count, or a map of NUMA node to count."
        type: raw
      coresplit_isolated_cores:
        description: "Whole cores kept from daemons and ordinary pods: a count, or a map of NUMA node to count."
        type: raw
      coresplit_platform_cpus:
        description: A CPU list, in place of C(coresplit_platform_cores).
        type: raw
      coresplit_vswitch_cpus:
        description: A CPU list, in place of C(coresplit_vswitch_cores).
        type: raw
      coresplit_isolated_cpus:
        description: A CPU list, in place of C(coresplit_isolated_cores).
        type: raw
      coresplit_allow_split_cores:
        description: Whether a CPU list may take one thread of a core and leave its sibling.
        type: bool
      coresplit_platform_memory:
        description: >-
          Memory that the kubelet reserves: a quantity such as C(16500Mi), or a map of NUMA node to quantity.
        type: raw
      coresplit_cpu_manager_policy:
        description: The kubelet's CPU manager policy. One of C(none), C(static).
        type: str
      coresplit_strict_reservation:
        description: Whether shared pods stay off reserved CPUs.
        type: bool
      coresplit_labels:
        description: >-
          A map with C(openstack-compute-node) (C(enabled), C(disabled)), C(kube-cpu-mgr-policy) or
          C(kube-topology-mgr-policy).
        type: dict
      coresplit_cfs_quota:
        description: Whether pods' CPU limits are enforced. One of C(enabled), C(disabled), C(exclusive_exempt).
        type: str
      coresplit_exempt_units:
        description: systemd units that keep their poll threads and the CPUs that they chose.
        type: list
        elements: str
      coresplit_manage:
        description: What may be changed. Any of C(daemons), C(pods), C(kubelet), C(quota), C(irqs).
        type: list
        elements: str
      coresplit_hugepages:
        description: A map of huge page size to a count, or to a map of NUMA node to count.
        type: dict
        version_added: 1.1.0
      coresplit_cpu_manager_policy_options:
        description: "A map of the C(static) policy's options, such as C({full-pcpus-only: true})."
        type: dict
        version_added: 1.1.0
      coresplit_topology_manager_policy:
        description: >-
          The kubelet's topology manager policy. One of C(none), C(best-effort), C(restricted), C(single-numa-node).
        type: str
        version_added: 1.1.0
      coresplit_memory_manager_policy:
        description: The kubelet's memory manager policy. One of C(none), C(static).
        type: str
        version_added: 1.1.0
      coresplit_kubelet_timeout:
        description: Seconds for a restarted kubelet to become stable, before it is rolled back.
        type: int
        version_added: 1.1.0
      coresplit_pod_placement:
        description: Where pods run. One of C(floating), C(pools).
        type: str
        version_added: 1.1.0
      coresplit_platform_pods:
        description: "Patterns of the pods for the platform CPUs: C(NAMESPACE) or C(NAMESPACE/NAME), with globs."
        type: list
        elements: str
        version_added: 1.1.0
      coresplit_isolated_pods:
        description: With pools, patterns of the pods for the isolated CPUs, or a map of pattern to some of those CPUs.
        type: raw
        version_added: 1.1.0
      coresplit_ovs_pmd:
        description: Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs.
        type: bool
        version_added: 1.1.0
      coresplit_protect_platform_memory:
        description: Whether the daemons are shielded from reclaim, up to the platform memory.
        type: bool
        version_added: 2.0.0
      coresplit_nic_queues:
        description: A map of NIC to its number of queues, or to a function for one on each of its CPUs.
        type: dict
        version_added: 2.0.0
      coresplit_irq_devices:
        description: A map of NIC, bond, VLAN, PCI address or name in C(/proc/interrupts) to the CPUs for its IRQs.
        type: dict
        version_added: 1.1.0
      coresplit_quiet_kernel:
        description: Whether the kernel's housekeeping is kept off dedicated CPUs.
        type: bool
        version_added: 2.0.0
      coresplit_power:
        description: A map of function to its CPUs' power settings.
        type: dict
        version_added: 2.0.0
      coresplit_live_isolation:
        description: >-
          The functions whose CPUs are isolated with no reboot while one pod has them to itself. Any of C(isolated),
          C(application).
        type: list
        elements: str
        version_added: 2.0.0
      coresplit_watch:
        description: Whether the watcher, a service on the host, keeps the split between runs.
        type: bool
        version_added: 1.1.0
      coresplit_metrics_file:
        description: A C(.prom) file on the host, which the watcher keeps fresh.
        type: str
        version_added: 1.1.0
      coresplit_ignore_findings:
        description: Ids of findings that do not count against a host.
        type: list
        elements: str
        version_added: 2.0.0
      coresplit_boot_isolation:
        description: The functions whose CPUs boot isolated. Any of C(vswitch), C(isolated), C(application).
        type: list
        elements: str
        version_added: 1.1.0
      coresplit_boot_arguments:
        description: Further boot arguments, as a list.
        type: raw
        version_added: 1.1.0
      coresplit_reboot:
        description: When new boot arguments take effect. One of C(trial), C(later).
        type: str
        version_added: 1.1.0
      coresplit_output:
        description: How much is printed. One of C(auto), C(full), C(brief).
        type: str
        version_added: 1.1.0
      coresplit_root:
        description: A capture on the controller for C(audit) or check mode to read in place of the host.
        type: path
      coresplit_report_dir:
        description: A folder on the controller for the reports of a plan, a run, C(audit) and C(measure).
        type: path
      coresplit_fail_when:
        description: >-
          A JMESPath expression over a host's report. If it is true the host fails, as it does on any C(error) finding.
        type: str
      coresplit_sample_seconds:
        description: >-
          Whole seconds for which the audit samples load. 0 takes no sample, and leaves those findings unchecked.
          Default: C(1).
        type: int

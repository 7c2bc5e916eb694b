---
# Written by tests/role_specs.py, from the role converge.
argument_specs:
  main:
    short_description: Give pods their CPUs
    description:
      - The same as the role C(converge) with the tag C(pods). It changes no other area.
      - In check mode it prints the plan. Every variable is optional, and null means unset.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.1.0
    options:
      coresplit_platform_cores:
        type: raw
        description: Whole cores for the platform, as a count or a map of NUMA node to count.
      coresplit_platform_cpus:
        type: raw
        description: The platform's CPUs as a list, in place of a count of cores.
      coresplit_vswitch_cores:
        type: raw
        description: Whole cores for the vswitch, as a count or a map of NUMA node to count.
      coresplit_vswitch_cpus:
        type: raw
        description: The vswitch's CPUs as a list, in place of a count of cores.
      coresplit_isolated_cores:
        type: raw
        description: Whole cores to isolate, as a count or a map of NUMA node to count.
      coresplit_isolated_cpus:
        type: raw
        description: The isolated CPUs as a list, in place of a count of cores.
      coresplit_allow_split_cores:
        type: bool
        description: Whether a CPU list may take half a core.
      coresplit_platform_memory:
        type: raw
        description: Memory for the platform, as a quantity or a map of NUMA node to quantity.
      coresplit_cpu_manager_policy:
        type: str
        description: The kubelet's CPU manager policy, V(none) or V(static).
      coresplit_strict_reservation:
        type: bool
        description: Whether shared pods stay off reserved CPUs. Needs V(static) and kubelet 1.32 or later.
      coresplit_labels:
        type: dict
        description: >-
          A map with C(openstack-compute-node), C(kube-cpu-mgr-policy) and C(kube-topology-mgr-policy), read in place
          of the Node's own.
      coresplit_cfs_quota:
        type: str
        description: CFS quota on pods, V(enabled), V(disabled) or V(exclusive_exempt).
      coresplit_exempt_units:
        type: list
        elements: str
        description: The systemd units that keep their poll threads and the CPUs that they chose.
      coresplit_manage:
        type: list
        elements: str
        description: What may be changed, out of V(daemons), V(pods), V(kubelet), V(quota) and V(irqs).
      coresplit_cpu_manager_policy_options:
        type: dict
        description: Options of the static policy, such as C(full-pcpus-only), each V(true) or V(false).
        version_added: 1.1.0
      coresplit_topology_manager_policy:
        type: str
        description: V(none), V(best-effort), V(restricted) or V(single-numa-node).
        version_added: 1.1.0
      coresplit_memory_manager_policy:
        type: str
        description: The kubelet's memory manager policy, V(none) or V(static).
        version_added: 1.1.0
      coresplit_kubelet_timeout:
        type: int
        description: Seconds for a restarted kubelet to become stable, before it is rolled back.
        version_added: 1.1.0
      coresplit_pod_placement:
        type: str
        description: V(floating), or V(pools) to put each pod on the platform, isolated or application CPUs.
        version_added: 1.1.0
      coresplit_platform_pods:
        type: list
        elements: str
        description: With pools, the pods for the platform CPUs, as C(NAMESPACE) or C(NAMESPACE/NAME) with globs.
        version_added: 1.1.0
      coresplit_isolated_pods:
        type: raw
        description: With pools, the pods for the isolated CPUs, as patterns or a map of pattern to some of those CPUs.
        version_added: 1.1.0
      coresplit_watch:
        type: bool
        description: Whether a service on the host keeps the split between runs.
        version_added: 1.1.0
      coresplit_metrics_file:
        type: str
        description: A C(.prom) file on the host, which that service keeps fresh.
        version_added: 1.1.0
      coresplit_hugepages:
        type: dict
        description: A map of page size to a count, or to a map of NUMA node to count.
        version_added: 1.1.0
      coresplit_ovs_pmd:
        type: bool
        description: Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs.
        version_added: 1.1.0
      coresplit_irq_devices:
        type: dict
        description: A map of NIC, PCI address or IRQ name to the CPUs for its IRQs, in place of the platform's.
        version_added: 1.1.0
      coresplit_boot_isolation:
        type: list
        elements: str
        description: The functions whose CPUs boot isolated, out of V(vswitch), V(isolated) and V(application).
        version_added: 1.1.0
      coresplit_boot_arguments:
        type: raw
        description: Further kernel boot arguments, as a list.
        version_added: 1.1.0
      coresplit_reboot:
        type: str
        description: V(trial) to try new boot arguments in one reboot, or V(later) to write them untried.
        version_added: 1.1.0
      coresplit_root:
        type: path
        description: A capture on the controller to plan from, in check mode only.
      coresplit_allow:
        type: list
        elements: str
        description: >-
          Consents, out of V(kubelet_restart) (given by default), V(pod_move), V(pod_disruption), V(reboot),
          V(override_owner), V(degraded_peer) and V(install_packages).
      coresplit_site:
        type: str
        description: The name that the two hosts of a pair share. Set it in the inventory.
      coresplit_max_failed_sites:
        type: int
        description: No further wave starts once more sites than this have failed.
      coresplit_before_disruption:
        type: path
        description: A task file to run just before a host is disrupted.
      coresplit_after_disruption:
        type: path
        description: A task file to run once a disrupted host has been verified.
      coresplit_wave_sizes:
        type: list
        elements: raw
        description: How many hosts with no site go in each wave, as counts or percentages. The last size repeats.
        version_added: 1.1.0
      coresplit_output:
        type: str
        description: V(full), V(brief) to show hosts that are alike once, or V(auto), which is full for up to three.
        version_added: 1.1.0
      coresplit_report_dir:
        type: path
        description: A folder on the controller, where check mode writes C(plan.html) and C(plan.json).
        version_added: 1.1.0
      coresplit_ignore_findings:
        type: list
        elements: str
        description: Ids of findings that do not count against a host, in the result and in the watcher's metrics.
        version_added: 2.0.0

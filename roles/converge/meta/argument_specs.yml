---
argument_specs:
  main:
    short_description: Give hosts their declared split of cores
    description:
      - Plans every host, runs the pending steps one host of a pair at a time, and verifies the result.
      - In check mode it prints the plan. Every variable is optional, and null means unset.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    # Written by tests/generate.py. It has no `choices`, which would refuse another letter case.
    options:
      coresplit_platform_cores:
        description: >-
          Whole physical cores for host daemons: a count, or a map of NUMA node to count. Default: the fewest that give
          two CPUs; one CPU on a host with two.
        type: raw
      coresplit_vswitch_cores:
        description: "Whole cores for the virtual switch: a count, or a map of NUMA node to count. Default: C(0)."
        type: raw
      coresplit_isolated_cores:
        description: >-
          Whole cores kept from daemons and ordinary pods: a count, or a map of NUMA node to count. Default: C(0).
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
        description: "Whether a CPU list may take one thread of a core and leave its sibling. Default: C(false)."
        type: bool
      coresplit_platform_memory:
        description: >-
          Memory that the kubelet reserves: a quantity such as C(16500Mi), or a map of NUMA node to quantity. Default:
          what the kubelet reserves. If that is nothing: 10000Mi, plus 1000Mi per further node with CPUs, and at most an
          eighth of memory.
        type: raw
      coresplit_cpu_manager_policy:
        description: "The kubelet's CPU manager policy. One of C(none), C(static). Default: C(none)."
        type: str
      coresplit_strict_reservation:
        description: >-
          Whether shared pods stay off reserved CPUs. Needs C(static) and kubelet 1.32 or later. Default: C(false).
        type: bool
      coresplit_labels:
        description: >-
          A map with C(openstack-compute-node) (C(enabled), C(disabled)), C(kube-cpu-mgr-policy) or
          C(kube-topology-mgr-policy). It is read in place of the Node's own labels, and never written to the Node.
          Default: the Node's labels.
        type: dict
      coresplit_cfs_quota:
        description: >-
          Whether pods' CPU limits are enforced. C(exclusive_exempt) lifts them only from pods with exclusive CPUs. One
          of C(enabled), C(disabled), C(exclusive_exempt). Default: C(enabled).
        type: str
      coresplit_exempt_units:
        description: >-
          systemd units that keep their poll threads and the CPUs that they chose. Their other threads run on the
          platform CPUs. Default: Open vSwitch's units.
        type: list
        elements: str
      coresplit_manage:
        description: >-
          What may be changed. Leave out what another tool owns. An area that you take out is left whole or undone
          whole. Any of C(daemons), C(pods), C(kubelet), C(quota), C(irqs). Default: all of them.
        type: list
        elements: str
      coresplit_hugepages:
        description: A map of huge page size to a count, or to a map of NUMA node to count.
        type: dict
        version_added: 1.1.0
      coresplit_cpu_manager_policy_options:
        description: >-
          A map of the C(static) policy's options, such as C({full-pcpus-only: true}). C(false) removes one.
        type: dict
        version_added: 1.1.0
      coresplit_topology_manager_policy:
        description: >-
          The kubelet's topology manager policy. One of C(none), C(best-effort), C(restricted), C(single-numa-node).
        type: str
        version_added: 1.1.0
      coresplit_memory_manager_policy:
        description: >-
          The kubelet's memory manager policy. C(reservedMemory) follows from the platform memory and the eviction
          threshold. One of C(none), C(static).
        type: str
        version_added: 1.1.0
      coresplit_kubelet_timeout:
        description: "Seconds for a restarted kubelet to become stable, before it is rolled back. Default: C(120)."
        type: int
        version_added: 1.1.0
      coresplit_pod_placement:
        description: >-
          Where pods run. C(floating) gives every pod the same CPUs. C(pools) puts each on the platform, isolated or
          application CPUs, and needs cgroup v2 and the systemd driver. One of C(floating), C(pools). Default:
          C(floating).
        type: str
        version_added: 1.1.0
      coresplit_platform_pods:
        description: >-
          Patterns of the pods for the platform CPUs: C(NAMESPACE) or C(NAMESPACE/NAME), with globs. Default:
          C([kube-system]).
        type: list
        elements: str
        version_added: 1.1.0
      coresplit_isolated_pods:
        description: >-
          With pools, patterns of the pods for the isolated CPUs, or a map of pattern to some of those CPUs. A map may
          also give a pod vswitch CPUs, and it then gets the platform CPUs too.
        type: raw
        version_added: 1.1.0
      coresplit_ovs_pmd:
        description: >-
          Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs. It is part of C(daemons). Default:
          C(false).
        type: bool
        version_added: 1.1.0
      coresplit_protect_platform_memory:
        description: >-
          Whether the daemons are shielded from reclaim, up to the platform memory. It never caps them. Needs cgroup v2.
          Default: C(false).
        type: bool
        version_added: 2.0.0
      coresplit_nic_queues:
        description: >-
          A map of NIC to its number of queues, or to a function for one on each of its CPUs. A change needs the consent
          C(link_reset). It is part of C(irqs).
        type: dict
        version_added: 2.0.0
      coresplit_irq_devices:
        description: A map of NIC, bond, VLAN, PCI address or name in C(/proc/interrupts) to the CPUs for its IRQs.
        type: dict
        version_added: 1.1.0
      coresplit_quiet_kernel:
        description: >-
          Whether the kernel's housekeeping is kept off dedicated CPUs. It is part of C(irqs). Default: C(false).
        type: bool
        version_added: 2.0.0
      coresplit_power:
        description: >-
          A map of function to its CPUs' power settings. Those are C(governor), C(min_mhz), C(max_mhz),
          C(energy_preference) and C(resume_latency_us).
        type: dict
        version_added: 2.0.0
      coresplit_live_isolation:
        description: >-
          The functions whose CPUs are isolated with no reboot while one pod has them to itself. It needs pools and
          Linux 6.7. C([]) turns it off. Any of C(isolated), C(application).
        type: list
        elements: str
        version_added: 2.0.0
      coresplit_watch:
        description: >-
          Whether the watcher, a service on the host, keeps the split between runs. Default: C(true) wherever it has a
          job.
        type: bool
        version_added: 1.1.0
      coresplit_metrics_file:
        description: A C(.prom) file on the host, which the watcher keeps fresh. C("") turns it off.
        type: str
        version_added: 1.1.0
      coresplit_ignore_findings:
        description: >-
          Ids of findings that do not count against a host. That holds in an audit, in a converge's result, and in the
          watcher's metrics. They are still listed.
        type: list
        elements: str
        version_added: 2.0.0
      coresplit_boot_isolation:
        description: The functions whose CPUs boot isolated. Any of C(vswitch), C(isolated), C(application).
        type: list
        elements: str
        version_added: 1.1.0
      coresplit_boot_arguments:
        description: >-
          Further boot arguments, as a list. Those about CPUs or huge pages are checked against the declaration.
        type: raw
        version_added: 1.1.0
      coresplit_reboot:
        description: >-
          When new boot arguments take effect. C(trial) tries them in one reboot, and needs the consent C(reboot).
          C(later) writes them untried. One of C(trial), C(later). Default: C(trial).
        type: str
        version_added: 1.1.0
      coresplit_allow:
        description: >-
          The consents given. A list replaces the default. Any of C(kubelet_restart), C(pod_move), C(pod_disruption),
          C(link_reset), C(reboot), C(override_owner), C(degraded_peer), C(install_packages), C(platform_overload),
          C(tracing). Default: C([kubelet_restart]).
        type: list
        elements: str
      coresplit_site:
        description: >-
          The name that the two hosts of an AIO-DX pair share. Set it in the inventory: a peer outside the play has no
          play variables.
        type: str
      coresplit_wave_sizes:
        description: >-
          How many sites go in each wave: counts or percentages. The last repeats. Default: C([1, "10%", "100%"]), but
          hosts with no site are disrupted one at a time.
        type: list
        elements: raw
        version_added: 1.1.0
      coresplit_max_failed_sites:
        description: >-
          No further host starts once more sites than this have failed, been refused or been unreachable. Default: stop
          at the first site that fails while it is changed or soaked.
        type: int
      coresplit_soak_seconds:
        description: >-
          Whole seconds to wait after a wave before its hosts are examined again. 0 skips both. Default: C(0).
        type: int
        version_added: 2.0.0
      coresplit_approved_plan:
        description: The C(plan.json) that was approved. A host whose plan now goes beyond it is held.
        type: path
        version_added: 2.0.0
      coresplit_before_disruption:
        description: A task file to run just before a host is disrupted.
        type: path
      coresplit_after_disruption:
        description: A task file to run once a disrupted host has been verified.
        type: path
      coresplit_hook_seconds:
        description: "The longest that a hook may take. A pair's claim is made to last through it. Default: C(900)."
        type: int
        version_added: 2.0.0
      coresplit_output:
        description: >-
          How much is printed. C(brief) shows hosts that are alike once. C(auto) is C(full) for up to three hosts. One
          of C(auto), C(full), C(brief). Default: C(auto).
        type: str
        version_added: 1.1.0
      coresplit_root:
        description: >-
          A capture on the controller for C(audit) or check mode to read in place of the host. It is an archive, its
          folder, or an unpacked sosreport.
        type: path
      coresplit_report_dir:
        description: A folder on the controller for the reports of a plan, a run, C(audit) and C(measure).
        type: path

---
argument_specs:
  main:
    short_description: Confine host daemons to the platform CPUs
    description:
      - The same as the role C(converge) with the tag C(daemons). It changes no other area.
      - In check mode it prints the plan. Every variable is optional, and C(converge) describes each in full.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.1.0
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
      coresplit_exempt_units:
        description: systemd units that keep their poll threads and the CPUs that they chose.
        type: list
        elements: str
      coresplit_manage:
        description: What may be changed. Any of C(daemons), C(pods), C(kubelet), C(quota), C(irqs).
        type: list
        elements: str
      coresplit_ovs_pmd:
        description: Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs.
        type: bool
      coresplit_protect_platform_memory:
        description: Whether the daemons are shielded from reclaim, up to the platform memory.
        type: bool
        version_added: 2.0.0
      coresplit_watch:
        description: Whether the watcher, a service on the host, keeps the split between runs.
        type: bool
      coresplit_metrics_file:
        description: A C(.prom) file on the host, which the watcher keeps fresh.
        type: str
      coresplit_ignore_findings:
        description: Ids of findings that do not count against a host.
        type: list
        elements: str
        version_added: 2.0.0
      coresplit_allow:
        description: >-
          The consents given. Any of C(kubelet_restart), C(pod_move), C(pod_disruption), C(link_reset), C(reboot),
          C(override_owner), C(degraded_peer), C(install_packages), C(platform_overload), C(tracing).
        type: list
        elements: str
      coresplit_site:
        description: The name that the two hosts of an AIO-DX pair share.
        type: str
      coresplit_wave_sizes:
        description: "How many sites go in each wave: counts or percentages."
        type: list
        elements: raw
      coresplit_max_failed_sites:
        description: No further host starts once more sites than this have failed, been refused or been unreachable.
        type: int
      coresplit_soak_seconds:
        description: Whole seconds to wait after a wave before its hosts are examined again.
        type: int
        version_added: 2.0.0
      coresplit_approved_plan:
        description: The C(plan.json) that was approved.
        type: path
        version_added: 2.0.0
      coresplit_before_disruption:
        description: A task file to run just before a host is disrupted.
        type: path
      coresplit_after_disruption:
        description: A task file to run once a disrupted host has been verified.
        type: path
      coresplit_hook_seconds:
        description: The longest that a hook may take.
        type: int
        version_added: 2.0.0
      coresplit_output:
        description: How much is printed. One of C(auto), C(full), C(brief).
        type: str
      coresplit_root:
        description: A capture on the controller for C(audit) or check mode to read in place of the host.
        type: path
      coresplit_report_dir:
        description: A folder on the controller for the reports of a plan, a run, C(audit) and C(measure).
        type: path

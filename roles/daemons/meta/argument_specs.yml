---
argument_specs:
  main:
    short_description: Confine host daemons to the platform CPUs
    description:
      - The same as the role C(converge) with the tag C(daemons). It changes no other area.
      - In check mode it prints the plan. Every variable is optional, and null means unset.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.1.0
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
      coresplit_ovs_pmd:
        description: >-
          Whether Open vSwitch's C(pmd-cpu-mask) is kept equal to the vswitch CPUs. It is part of C(daemons). Default:
          C(false).
        type: bool
        version_added: 1.1.0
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
          Ids of findings that do not count against a host: in an audit, in a converge's result, and in the watcher's
          metrics. They are still listed.
        type: list
        elements: str
        version_added: 2.0.0
      coresplit_allow:
        description: >-
          The consents given. A list replaces the default. Any of C(kubelet_restart), C(pod_move), C(pod_disruption),
          C(reboot), C(override_owner), C(degraded_peer), C(install_packages). Default: C([kubelet_restart]).
        type: list
        elements: str
      coresplit_site:
        description: >-
          The name that the two hosts of an AIO-DX pair share. Set it in the inventory: a peer outside the play has no
          play variables.
        type: str
      coresplit_wave_sizes:
        description: >-
          How many hosts with no site go in each wave: counts or percentages. The last repeats. Default: C([1]).
        type: list
        elements: raw
        version_added: 1.1.0
      coresplit_max_failed_sites:
        description: >-
          No further wave starts once more sites than this have failed. 0 stops at the first. Default: no limit.
        type: int
      coresplit_before_disruption:
        description: A task file to run just before a host is disrupted.
        type: path
      coresplit_after_disruption:
        description: A task file to run once a disrupted host has been verified.
        type: path
      coresplit_output:
        description: >-
          C(brief) shows hosts that are alike once. C(auto) is C(full) for up to three hosts. One of C(auto), C(full),
          C(brief). Default: C(auto).
        type: str
        version_added: 1.1.0
      coresplit_root:
        description: >-
          A capture on the controller to read in place of the host: an archive, its folder, or an unpacked sosreport.
          For C(audit) and check mode.
        type: path
      coresplit_report_dir:
        description: A folder on the controller for the audit's reports, and for the plan that check mode makes.
        type: path

---
argument_specs:
  main:
    short_description: Set huge pages on each NUMA node
    description:
      - The same as the role C(converge) with the tag C(hugepages). It changes no other area.
      - In check mode it prints the plan. Every variable is optional, and C(converge) describes each in full.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.1.0
    # Written by tests/generate.py. It has no `choices`, which would refuse another letter case.
    options:
      coresplit_manage:
        description: What may be changed. Any of C(daemons), C(pods), C(kubelet), C(quota), C(irqs).
        type: list
        elements: str
      coresplit_hugepages:
        description: A map of huge page size to a count, or to a map of NUMA node to count.
        type: dict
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

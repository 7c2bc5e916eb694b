---
argument_specs:
  main:
    short_description: Undo the changes of this collection
    description:
      - Undoes this collection's own changes, with the consents and the order of the converge role.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    # Written by tests/generate.py. It has no `choices`, which would refuse another letter case.
    options:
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
        version_added: 1.1.0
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
      coresplit_reset_to:
        description: >-
          What reset goes back to. C(previous) is the declaration before the last. C(recorded) backs out a run that
          stopped before it recorded its declaration. One of C(original), C(previous), C(recorded). Default:
          C(original).
        type: str
      coresplit_output:
        description: How much is printed. One of C(auto), C(full), C(brief).
        type: str
        version_added: 1.1.0

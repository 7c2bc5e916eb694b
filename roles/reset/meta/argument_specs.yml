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
          C(override_owner), C(degraded_peer), C(install_packages).
        type: list
        elements: str
      coresplit_site:
        description: The name that the two hosts of an AIO-DX pair share.
        type: str
      coresplit_wave_sizes:
        description: "How many hosts with no site go in each wave: counts or percentages."
        type: list
        elements: raw
        version_added: 1.1.0
      coresplit_max_failed_sites:
        description: No further wave starts once more sites than this have failed.
        type: int
      coresplit_before_disruption:
        description: A task file to run just before a host is disrupted.
        type: path
      coresplit_after_disruption:
        description: A task file to run once a disrupted host has been verified.
        type: path
      coresplit_reset_to:
        description: >-
          What reset goes back to. C(previous) is the declaration before the last. One of C(original), C(previous).
          Default: C(original).
        type: str
      coresplit_output:
        description: How much is printed. One of C(auto), C(full), C(brief).
        type: str
        version_added: 1.1.0

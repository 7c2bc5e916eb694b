---
# No option has `choices`, which would refuse another letter case. The role checks each value itself.
argument_specs:
  main:
    short_description: Undo the changes of this collection
    description:
      - Undoes this collection's own changes, with the consents and the order of the converge role.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    options:
      coresplit_reset_to:
        type: str
        description: V(original) (the default), or V(previous) for the declaration before the last.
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

---
# The demo's guest with its three faults, from a capture. `python -m lab capture` renews it.
coresplit:
  hosts:
    controller-0:
  vars:
    coresplit_root: "{{ inventory_dir }}/controller-0.tar.gz"
    coresplit_platform_cores: 1
    coresplit_platform_memory: 512Mi
    coresplit_cfs_quota: disabled

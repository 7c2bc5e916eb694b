---
# What can go wrong during a kubelet change.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

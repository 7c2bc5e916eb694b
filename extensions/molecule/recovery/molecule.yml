---
# What a kubelet restart could harm, and a power cut in the middle of one.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# Every transition on a running host, then reset, then a reboot.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

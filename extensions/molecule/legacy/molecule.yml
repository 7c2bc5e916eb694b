---
# The three founding cases on cgroup v1, with Docker, a reboot and a reset.
ansible:
  env:
    CORESPLIT_LAB_SETUP: legacy

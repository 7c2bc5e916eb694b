---
# Cpuset partitions for running and new pods: through pods that end, restarts, the static policy, a reboot and reset.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

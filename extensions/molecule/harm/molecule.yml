---
# Pods that a change would harm, and what a run says of them.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

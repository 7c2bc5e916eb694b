---
# The guard against overloading the platform, and the daemons' protection from reclaim.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# The examples in each module's documentation work as they are written.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

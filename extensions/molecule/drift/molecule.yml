---
# What a script, a reset or an offline CPU leaves behind.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

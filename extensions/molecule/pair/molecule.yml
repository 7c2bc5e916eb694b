---
# Two hosts of one site are never disrupted together.
ansible:
  env:
    CORESPLIT_LAB_SETUP: pair

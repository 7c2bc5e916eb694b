---
# A pair's claim between two runs, the soak, and an approved plan.
ansible:
  env:
    CORESPLIT_LAB_SETUP: pair

---
# One converge mends trapped pods, wrong Allocatable and quota that stays on, on the modern guest.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# A quiet kernel, power and NIC queues, beside TuneD.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

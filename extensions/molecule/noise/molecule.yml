---
# Culprits on dedicated CPUs are named, by counters and by a trace, and no longer once they are gone.
ansible:
  env:
    CORESPLIT_LAB_SETUP: tickless

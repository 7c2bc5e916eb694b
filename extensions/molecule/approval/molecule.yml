---
# A plan from a capture is run on the live host, and the ways back from it.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

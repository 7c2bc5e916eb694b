---
# Planted loads against a witness, the advice, and the watcher's history.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# Each variable that bears on the Node, changed alone, up and then down.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

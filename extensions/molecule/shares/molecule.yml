---
# Daemons and platform pods on a large host's weights, with applications idle and busy.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# Hosts that release 1.0.0 converged, taken over by this checkout. It needs the git history.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

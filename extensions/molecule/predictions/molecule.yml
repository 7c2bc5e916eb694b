---
# Predictions of a refused start, against real kubelets.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

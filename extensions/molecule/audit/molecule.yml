---
# Findings on a real host, and the same ones from its capture and its sosreport.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# Pod pools under strict reservation, through a resize and a reboot, and back to floating.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

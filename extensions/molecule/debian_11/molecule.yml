---
# Pools and virtual machines on systemd 247 and Python 3.9.
ansible:
  env:
    CORESPLIT_LAB_SETUP: debian-11

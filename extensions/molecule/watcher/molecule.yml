---
# The watcher among an ordinary user, a full disk, damaged files and an upgrade of the OS.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

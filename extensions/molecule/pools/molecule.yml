---
# Pod pools and the watcher: turned on under `none`, kept through restarts, taken to `static`, and reset.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

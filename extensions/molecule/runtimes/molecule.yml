---
# Quota under crun and containerd 2, and a Podman container.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

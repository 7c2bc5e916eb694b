---
# A guest that runs its own control plane: staged, initialised by kubeadm, given pools and resized.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

---
# First install with kubeadm, and other distributions' layouts on a real kubelet.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern

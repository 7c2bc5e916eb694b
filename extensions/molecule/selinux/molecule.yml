---
# The split, pools and a device's IRQs with SELinux enforcing.
ansible:
  env:
    CORESPLIT_LAB_SETUP: selinux

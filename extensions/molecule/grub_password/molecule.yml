---
# Trial boots that pass and fail, on a host whose GRUB has a password.
ansible:
  env:
    CORESPLIT_LAB_SETUP: grub

---
# The guide's inventory on a guest that boots through GRUB, and trial boots that fail.
ansible:
  env:
    CORESPLIT_LAB_SETUP: grub

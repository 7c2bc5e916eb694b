---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Set the kubelet's reservations and policies
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

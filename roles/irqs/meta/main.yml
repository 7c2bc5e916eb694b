---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Move IRQs and kernel threads to the platform CPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

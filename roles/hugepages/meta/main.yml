---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Set huge pages on each NUMA node
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

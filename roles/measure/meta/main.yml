---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Measure what the platform uses, and what disturbs dedicated CPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

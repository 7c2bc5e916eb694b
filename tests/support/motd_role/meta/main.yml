---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Name the platform CPUs at login
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

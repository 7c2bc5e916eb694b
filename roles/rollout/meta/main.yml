---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Plan hosts and change them in a safe order (private)
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

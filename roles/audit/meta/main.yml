---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Check a host's split of cores, and change nothing
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

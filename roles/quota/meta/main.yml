---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Lift or enforce CFS quota on running pods
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

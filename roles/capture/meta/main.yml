---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Fetch what an offline audit needs, and no secret
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Run a plan's steps for daemons, kernel threads and IRQs (private)
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

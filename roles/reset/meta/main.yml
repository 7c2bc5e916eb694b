---
galaxy_info:
  author: The coresplit.aio maintainers
  description: Undo the changes of this collection
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"

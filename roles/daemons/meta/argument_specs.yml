---
argument_specs:
  main:
    short_description: Run a plan's steps for daemons, kernel threads and IRQs (private)
    description:
      - Private to this collection. It may change in any release.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    options:
      _coresplit_plan:
        type: dict
        required: true
        description: The host's plan, as the converge role registers it.

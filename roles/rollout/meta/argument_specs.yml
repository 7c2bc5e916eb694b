---
argument_specs:
  main:
    short_description: Plan hosts and change them in a safe order (private)
    description:
      - Private to this collection. It may change in any release.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    options:
      _coresplit_goal:
        type: str
        required: true
        description: The calling role, V(converge) or V(reset).

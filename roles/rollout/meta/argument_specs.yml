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
        choices: [converge, reset]
        description: Whether hosts go to their declaration, or back from it.
      _coresplit_roles:
        type: list
        elements: str
        description: The roles of the areas that may change. Unset means all.
      _coresplit_by_tags:
        type: bool
        description: Whether the run's tags choose among those roles.

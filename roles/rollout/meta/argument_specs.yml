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
      _coresplit_areas:
        type: raw
        required: true
        description: A list of the areas to change, V(all), or V(selected) for those whose roles have selected them.

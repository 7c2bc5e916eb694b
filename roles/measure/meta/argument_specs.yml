---
argument_specs:
  main:
    short_description: Measure what the platform uses, and what disturbs dedicated CPUs
    description: It advises a size for the platform, and changes nothing.
    author: The coresplit.aio maintainers
    version_added: 2.0.0

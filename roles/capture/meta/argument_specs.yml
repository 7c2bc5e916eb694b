---
argument_specs:
  main:
    short_description: Fetch what an offline audit needs, and no secret
    description:
      - Saves one archive for each host on the controller, for C(coresplit_root) to read. Nothing on the host changes.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.0.0
    # Written by tests/generate.py. It has no `choices`, which would refuse another letter case.
    options:
      coresplit_capture_dir:
        description: "A folder on the controller for the archives of C(capture). Default: C(captures)."
        type: path

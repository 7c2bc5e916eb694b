"""Writes the argument specs of converge's roles from its own: `python tests/role_specs.py`."""

import re
from pathlib import Path

import yaml

ROLES = Path(__file__).resolve().parents[1] / "roles"
AREAS = ("kubelet", "pods", "daemons", "quota", "irqs", "hugepages", "boot_arguments")

_HEAD = """\
---
# Written by tests/role_specs.py, from the role converge.
argument_specs:
  main:
    short_description: {title}
    description:
      - The same as the role C(converge) with the tag C({area}). It changes no other area.
      - In check mode it prints the plan. Every variable is optional, and null means unset.
    author: The coresplit.aio maintainers (@coresplit)
    version_added: 1.1.0
"""


def path(role):
    return ROLES / role / "meta/argument_specs.yml"


def spec(area):
    title = yaml.safe_load((ROLES / area / "meta/main.yml").read_text())["galaxy_info"]["description"]
    return _HEAD.format(title=title, area=area) + re.search("(?ms)^    options:.*", path("converge").read_text())[0]


if __name__ == "__main__":
    for name in AREAS:
        path(name).write_text(spec(name))

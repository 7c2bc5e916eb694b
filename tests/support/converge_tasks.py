"""The tasks of the role converge, which lists the role of every area."""

from ansible_collections.coresplit.aio.plugins.module_utils._concerns.concern import Concern
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import CONCERNS

_CONVERGE = """\
---
# Written by tests/generate.py, from the registry of concerns.
#
# Every host is planned, and its whole plan validated, before anything is written. Then a host runs tasks/apply.yml of
# each of these roles that has steps for it, its declaration is recorded, and it is read again as proof.
# A step that reboots comes after the record.
- name: Plan every host, then run these roles in order
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: converge
    _coresplit_by_tags: true
    _coresplit_roles:
{roles}
  tags: # Each role's name. Skipping one must not skip the others.
    - >-
      {{{{ {areas}
         | difference(ansible_skip_tags) }}}}
"""


def render():
    planning = (concern for concern in CONCERNS if type(concern).plan is not Concern.plan)
    areas = list(dict.fromkeys(concern.area for concern in planning))  # In the order that their steps run.
    return _CONVERGE.format(roles="\n".join(f"      - coresplit.aio.{area}" for area in areas), areas=areas)

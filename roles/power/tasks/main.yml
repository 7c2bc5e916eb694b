---
# The rollout plans every host, then runs apply.yml on those that have steps.
- name: Set the power of each function's CPUs
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: converge
    _coresplit_roles: [coresplit.aio.power]

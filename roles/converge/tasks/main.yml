---
- name: Plan every host, then converge those with steps pending
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: converge

---
- name: Plan every host, then reset those with steps pending
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: reset

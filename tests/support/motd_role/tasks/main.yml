---
- name: Name the platform CPUs at login
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: converge
    _coresplit_roles: [coresplit.aio.motd]

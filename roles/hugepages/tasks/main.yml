---
- name: Set huge pages on each NUMA node
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: converge
    _coresplit_areas: [hugepages]

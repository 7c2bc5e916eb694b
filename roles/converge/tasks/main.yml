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
      - coresplit.aio.hugepages
      - coresplit.aio.kubelet
      - coresplit.aio.pods
      - coresplit.aio.daemons
      - coresplit.aio.quota
      - coresplit.aio.irqs
      - coresplit.aio.power
      - coresplit.aio.boot_arguments
  tags: # Each role's name. Skipping one must not skip the others.
    - >-
      {{ ['hugepages', 'kubelet', 'pods', 'daemons', 'quota', 'irqs', 'power', 'boot_arguments']
         | difference(ansible_skip_tags) }}

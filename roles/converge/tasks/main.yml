---
# Each role selects its area. One rollout then changes them together, so a host has one plan and one turn.
- name: Set huge pages on each NUMA node
  ansible.builtin.import_role:
    name: coresplit.aio.hugepages
    tasks_from: select
    rolespec_validate: false
  tags: [hugepages]

- name: Set the kubelet's reservations and policies
  ansible.builtin.import_role:
    name: coresplit.aio.kubelet
    tasks_from: select
    rolespec_validate: false
  tags: [kubelet]

- name: Give pods their CPUs
  ansible.builtin.import_role:
    name: coresplit.aio.pods
    tasks_from: select
    rolespec_validate: false
  tags: [pods]

- name: Confine host daemons to the platform CPUs
  ansible.builtin.import_role:
    name: coresplit.aio.daemons
    tasks_from: select
    rolespec_validate: false
  tags: [daemons]

- name: Lift or enforce CFS quota on running pods
  ansible.builtin.import_role:
    name: coresplit.aio.quota
    tasks_from: select
    rolespec_validate: false
  tags: [quota]

- name: Move IRQs and kernel threads to the platform CPUs
  ansible.builtin.import_role:
    name: coresplit.aio.irqs
    tasks_from: select
    rolespec_validate: false
  tags: [irqs]

- name: Set the kernel's boot arguments
  ansible.builtin.import_role:
    name: coresplit.aio.boot_arguments
    tasks_from: select
    rolespec_validate: false
  tags: [boot_arguments]

- name: Plan every host, then change those with steps pending
  ansible.builtin.import_role:
    name: coresplit.aio.rollout
    rolespec_validate: false
  vars:
    _coresplit_goal: converge
    _coresplit_areas: selected
  tags: [always] # With no area selected, it does nothing.

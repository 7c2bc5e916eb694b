---
- name: Install what planning needs, and plan again
  ansible.builtin.include_tasks: packages.yml
  when: _coresplit_plan.stages.packages is defined

- name: Change all hosts that need no disruption at once
  ansible.builtin.include_tasks: at_once.yml
  when:
    - _coresplit_plan.apply
    - not _coresplit_plan.member.disruptive

- name: Change the other hosts in waves
  ansible.builtin.include_tasks: waves.yml
  when: _coresplit_plan.member.disruptive

---
- name: Install the missing packages
  ansible.builtin.package:
    name: "{{ _coresplit_plan.stages.packages.names }}"
    state: present
  become: true
  environment: "{{ _coresplit_plan.environment }}"

- name: Plan again
  ansible.builtin.import_tasks: plan.yml

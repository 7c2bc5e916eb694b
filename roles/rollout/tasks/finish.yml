---
- name: Note that the host has finished
  ansible.builtin.set_fact:
    _coresplit_finished: "{{ _coresplit_plan.run }}"

---
- name: Run the steps
  ansible.builtin.import_tasks: steps.yml

- name: Finish
  ansible.builtin.import_tasks: finish.yml

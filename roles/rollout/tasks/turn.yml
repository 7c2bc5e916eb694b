---
- name: Pass the gate
  ansible.builtin.import_tasks: gate.yml

- name: Prepare for disruption
  ansible.builtin.include_tasks: prepare.yml
  when: _coresplit_plan.hooks.before is defined

- name: Run the steps
  ansible.builtin.import_tasks: steps.yml

- name: Run the hook after disruption
  ansible.builtin.include_tasks: "{{ _coresplit_plan.hooks.after }}"
  when: _coresplit_plan.hooks.after is defined

- name: Finish
  ansible.builtin.import_tasks: finish.yml

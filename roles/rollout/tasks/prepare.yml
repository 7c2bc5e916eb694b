---
- name: Run the hook before disruption
  ansible.builtin.include_tasks: "{{ _coresplit_plan.hooks.before }}"

- name: Look again, since a drain can take minutes and loads the peer
  block:
    - name: Pass the gate
      ansible.builtin.import_tasks: gate.yml

  always:
    - name: Hand a held host back with the hook after disruption
      ansible.builtin.include_tasks: "{{ _coresplit_plan.hooks.after }}"
      when:
        - _coresplit_gate is failed
        - _coresplit_plan.hooks.after is defined

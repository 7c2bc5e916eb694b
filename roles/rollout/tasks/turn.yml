---
- name: Check for failed sites # noqa: run-once[task]
  coresplit.aio._turn:
    phase: start
    slot: "{{ _coresplit_slot }}"
  run_once: true
  register: _coresplit_turn

- name: Change the hosts of this turn
  ansible.builtin.include_tasks: "{{ _coresplit_turn.hosts[inventory_hostname] }}" # steps.yml, hooks.yml or pair.yml.
  when: inventory_hostname in _coresplit_turn.hosts

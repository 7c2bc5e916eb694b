---
# As turn.yml, where every host has only its steps. It saves the controller a process for each host.
- name: Check for failed sites # noqa: run-once[task]
  coresplit.aio._turn:
    phase: start
    slot: "{{ _coresplit_slot }}"
  run_once: true
  register: _coresplit_turn

- name: Change the hosts of this turn
  ansible.builtin.import_tasks: steps.yml

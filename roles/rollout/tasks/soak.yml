---
- name: Soak # noqa: run-once[task]
  coresplit.aio._turn:
    phase: soak
    slot: "{{ _coresplit_slot }}"
  run_once: true
  register: _coresplit_turn

- name: Examine the host after the soak
  coresplit.aio._turn:
    phase: examine
  become: true
  when: inventory_hostname in _coresplit_turn.hosts
  register: _coresplit_soak

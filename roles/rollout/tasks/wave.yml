---
- name: Weigh the failures before wave {{ _coresplit_wave }} # noqa: run-once[task]
  coresplit.aio._holds:
    wave: "{{ _coresplit_wave }}"
  run_once: true
  register: _coresplit_holds

- name: Disrupt the hosts of wave {{ _coresplit_wave }}
  ansible.builtin.include_tasks: turn.yml
  when: _coresplit_schedule.waves[inventory_hostname] == _coresplit_wave

---
- name: Check for failed sites # noqa: run-once[task]
  coresplit.aio._rollout:
    phase: start_wave
    wave: "{{ _coresplit_turn }}"
  run_once: true
  register: _coresplit_wave

- name: Change the hosts of this wave
  ansible.builtin.include_tasks: >-
    {{ 'hooks.yml' if _coresplit_plan.hooks
       else 'pair.yml' if inventory_hostname in _coresplit_schedule.peers
       else 'steps.yml' }}
  when: _coresplit_schedule.waves[inventory_hostname] == _coresplit_turn

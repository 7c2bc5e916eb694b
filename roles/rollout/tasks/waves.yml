---
- name: Order the hosts in waves # noqa: run-once[task]
  coresplit.aio._schedule:
  run_once: true
  register: _coresplit_schedule

# Ansible runs looped includes in the order that it first sees them, whichever host answers first.
# Each host therefore lists every wave up to its own, so that no wave is seen before an earlier one.
- name: Follow the waves up to this host's own
  ansible.builtin.include_tasks: wave.yml
  loop: "{{ range(1, _coresplit_schedule.waves[inventory_hostname] + 1) | list }}"
  loop_control:
    loop_var: _coresplit_wave

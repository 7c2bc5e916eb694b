---
- name: Order the sites in waves # noqa: run-once[task]
  coresplit.aio._turn:
    phase: schedule
  run_once: true
  register: _coresplit_schedule

- name: Keep the hosts in order, since Ansible runs includes in the order that it first sees them
  throttle: 1
  block:
    - name: Queue the waves
      ansible.builtin.include_tasks:
        # turn.yml, plain-turn.yml or soak.yml. To find an import, ansible-core before 2.19 reads this with no host.
        file: "{{ _coresplit_schedule.slots[_coresplit_slot].tasks | default('turn.yml') }}"
        apply:
          throttle: "{{ _coresplit_schedule.throttle }}" # The caller's own again.
      loop: "{{ _coresplit_schedule.includes[inventory_hostname] }}"
      loop_control:
        loop_var: _coresplit_slot

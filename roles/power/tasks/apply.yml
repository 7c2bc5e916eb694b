---
- name: Set the power of each function's CPUs
  coresplit.aio.cpu_power:
    groups: "{{ _coresplit_steps.power.groups }}"
    exclusive: "{{ _coresplit_steps.power.exclusive }}"
  register: _coresplit_result_power

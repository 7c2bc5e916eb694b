---
- name: Confine host daemons to the platform CPUs
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_steps.daemons.cgroups }}"
  when: "'daemons' in _coresplit_steps"
  register: _coresplit_result_daemons

- name: Keep the unpinned threads of exempt units on the platform CPUs
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps.exempt.step }}"
  when: "'exempt' in _coresplit_steps"
  register: _coresplit_result_exempt

- name: Put Open vSwitch's poll threads on the vswitch CPUs
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps.vswitch.step }}"
  when: "'vswitch' in _coresplit_steps"
  register: _coresplit_result_vswitch

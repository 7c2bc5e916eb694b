---
- name: Put CFS quota back on running pods
  coresplit.aio.cfs_quota:
    state: "{{ _coresplit_steps.enforce.state }}"
    all: "{{ _coresplit_steps.enforce.all | default(omit) }}"
    exclusive_cpus: "{{ _coresplit_steps.enforce.exclusive_cpus | default(omit) }}"
  when: "'enforce' in _coresplit_steps"
  register: _coresplit_result_enforce

- name: Lift CFS quota from running pods
  coresplit.aio.cfs_quota:
    state: "{{ _coresplit_steps.lift.state }}"
    all: "{{ _coresplit_steps.lift.all | default(omit) }}"
    exclusive_cpus: "{{ _coresplit_steps.lift.exclusive_cpus | default(omit) }}"
  when: "'lift' in _coresplit_steps"
  register: _coresplit_result_lift

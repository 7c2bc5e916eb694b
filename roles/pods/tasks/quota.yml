---
- name: Put CFS quota back
  coresplit.aio.cfs_quota:
    state: "{{ _coresplit_plan.stages.enforce.state }}"
    all: "{{ _coresplit_plan.stages.enforce.all | default(omit) }}"
    exclusive_cpus: "{{ _coresplit_plan.stages.enforce.exclusive_cpus | default(omit) }}"
  when: _coresplit_plan.stages.enforce is defined

- name: Lift CFS quota
  coresplit.aio.cfs_quota:
    state: "{{ _coresplit_plan.stages.lift.state }}"
    all: "{{ _coresplit_plan.stages.lift.all | default(omit) }}"
    exclusive_cpus: "{{ _coresplit_plan.stages.lift.exclusive_cpus | default(omit) }}"
  when: _coresplit_plan.stages.lift is defined

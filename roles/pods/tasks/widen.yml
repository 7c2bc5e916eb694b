---
- name: Widen the cpusets that are too narrow
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_plan.stages.widen.cgroups }}"
  when: _coresplit_plan.stages.widen is defined

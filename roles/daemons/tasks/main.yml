---
- name: Confine host daemons to the platform CPUs
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_plan.stages.daemons.cgroups }}"
  when: _coresplit_plan.stages.daemons is defined

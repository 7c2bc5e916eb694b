---
- name: Give the pods their CPUs
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_plan.stages.pods.cgroups }}"
  when: _coresplit_plan.stages.pods is defined

---
- name: Give the pods their CPUs
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_plan.stages.pods.cgroups }}"
  when: _coresplit_plan.stages.pods is defined

- name: Free the masks that pods inherited
  coresplit.aio.cpu_affinity:
    state: "{{ _coresplit_plan.stages.masks.state }}"
    inherited: "{{ _coresplit_plan.stages.masks.inherited }}"
  when: _coresplit_plan.stages.masks is defined

---
- name: Open to pods the CPUs that the restarted kubelet needs
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_steps.widen.cgroups }}"
  register: _coresplit_result_widen

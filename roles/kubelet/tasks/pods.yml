---
# The restart resets the pods' cpusets. A run that includes the role pods leaves this to that role.
- name: Put pods back on the CPUs that they had
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_steps.pods.cgroups }}"
  register: _coresplit_result_pods

---
- name: Open all CPUs to pods that are no longer managed
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_steps['give-up-pods'].cgroups }}"
  register: _coresplit_result_give_up_pods

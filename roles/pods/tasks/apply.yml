---
- name: Give pods their CPUs
  coresplit.aio.cgroup_cpuset:
    cgroups: "{{ _coresplit_steps.pods.cgroups }}"
  when: "'pods' in _coresplit_steps"
  register: _coresplit_result_pods

- name: Free the thread masks that trap pods
  coresplit.aio.cpu_affinity:
    state: "{{ _coresplit_steps.masks.state }}"
    inherited: "{{ _coresplit_steps.masks.inherited }}"
    trapped_on: "{{ _coresplit_steps.masks.trapped_on | default(omit) }}"
    platform_pods: "{{ _coresplit_steps.masks.platform_pods | default(omit) }}"
  when: "'masks' in _coresplit_steps"
  register: _coresplit_result_masks

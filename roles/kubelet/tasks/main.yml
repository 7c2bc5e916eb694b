---
- name: Set the kubelet's reservations and policies
  coresplit.aio.kubelet_reserved:
    reserved_cpus: "{{ _coresplit_plan.stages.kubelet.reserved_cpus | default(omit) }}"
    reserved_memory: "{{ _coresplit_plan.stages.kubelet.reserved_memory | default(omit) }}"
    cpu_manager_policy: "{{ _coresplit_plan.stages.kubelet.cpu_manager_policy | default(omit) }}"
    strict_reservation: "{{ _coresplit_plan.stages.kubelet.strict_reservation | default(omit) }}"
    cpu_cfs_quota: "{{ _coresplit_plan.stages.kubelet.cpu_cfs_quota | default(omit) }}"
    allow: "{{ _coresplit_plan.allow }}"
  when: _coresplit_plan.stages.kubelet is defined

---
# Where pods' cpusets are in the way of the restart, widen.yml runs before this, and pods.yml after it.
- name: Set the kubelet's reservations and policies, and restart it
  coresplit.aio.kubelet_reserved:
    reserved_cpus: "{{ _coresplit_steps.kubelet.reserved_cpus | default(omit) }}"
    reserved_memory: "{{ _coresplit_steps.kubelet.reserved_memory | default(omit) }}"
    cpu_manager_policy: "{{ _coresplit_steps.kubelet.cpu_manager_policy | default(omit) }}"
    cpu_manager_policy_options: "{{ _coresplit_steps.kubelet.cpu_manager_policy_options | default(omit) }}"
    strict_reservation: "{{ _coresplit_steps.kubelet.strict_reservation | default(omit) }}"
    topology_manager_policy: "{{ _coresplit_steps.kubelet.topology_manager_policy | default(omit) }}"
    memory_manager_policy: "{{ _coresplit_steps.kubelet.memory_manager_policy | default(omit) }}"
    cpu_cfs_quota: "{{ _coresplit_steps.kubelet.cpu_cfs_quota | default(omit) }}"
    offer_hugepages: "{{ _coresplit_steps.kubelet.offer_hugepages | default(omit) }}"
    timeout: "{{ _coresplit_steps.kubelet.timeout | default(omit) }}"
    allow: "{{ _coresplit_plan.allow }}"
  register: _coresplit_result_kubelet

---
- name: Take away the partitions of exclusive CPUs, which the kubelet assigns anew
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps['pause-partitions'].step }}"
  register: _coresplit_result_pause_partitions

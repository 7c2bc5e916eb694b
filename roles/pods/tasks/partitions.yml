---
- name: Set the pods' cpuset partitions
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps['partitions'].step }}"
  register: _coresplit_result_partitions

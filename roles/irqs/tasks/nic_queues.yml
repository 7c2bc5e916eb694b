---
- name: Set the NICs' queues
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps.nic_queues.step }}"
  register: _coresplit_result_nic_queues

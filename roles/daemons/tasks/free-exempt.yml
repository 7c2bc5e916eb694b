---
- name: Free the threads of exempt units that are no longer managed
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps['free-exempt'].step }}"
  register: _coresplit_result_free_exempt

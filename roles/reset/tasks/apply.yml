---
- name: Put back every value that was changed, and remove the boot service
  coresplit.aio.cpu_split_state:
    state: absent
    allow: "{{ _coresplit_plan.allow }}"
  register: _coresplit_result_undo

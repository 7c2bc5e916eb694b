---
- name: Undo every recorded change
  coresplit.aio.cpu_split_state:
    state: absent
    allow: "{{ _coresplit_plan.allow }}"
  become: true
  environment: "{{ _coresplit_plan.environment }}"

---
- name: Set the daemons' protection from memory reclaim
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps['protect-memory'].step }}"

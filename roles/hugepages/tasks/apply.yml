---
- name: Set huge pages on each NUMA node
  coresplit.aio.hugepages:
    pages: "{{ _coresplit_steps.hugepages.pages }}"
    allow: "{{ _coresplit_plan.allow }}"
  register: _coresplit_result_hugepages

---
- name: Survey the host and plan its steps
  coresplit.aio._plan:
    goal: "{{ _coresplit_goal }}"
  become: true
  register: _coresplit_plan

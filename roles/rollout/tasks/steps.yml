---
- name: Run the steps, and verify the result
  coresplit.aio._apply:
  become: true
  register: _coresplit_applied

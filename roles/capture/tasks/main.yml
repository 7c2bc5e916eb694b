---
- name: Fetch what an offline audit needs
  coresplit.aio._capture:
  become: true

---
- name: Capture hosts for an offline audit
  hosts: "{{ lookup('coresplit.aio._hosts') }}" # coresplit_hosts or the group coresplit; no match is a failure.
  gather_facts: false
  roles:
    - coresplit.aio.capture

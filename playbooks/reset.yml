---
- name: Undo the changes of coresplit.aio
  hosts: "{{ lookup('coresplit.aio._hosts') }}" # coresplit_hosts or the group coresplit; no match is a failure.
  gather_facts: false
  strategy: linear # Waves need the hosts in step, whatever ansible.cfg says.
  roles:
    - coresplit.aio.reset

---
- name: Check the peer
  coresplit.aio._peer:
  delegate_to: "{{ _coresplit_peer }}"
  become: true
  loop: "{{ _coresplit_schedule.peers[inventory_hostname] }}"
  loop_control:
    loop_var: _coresplit_peer
  register: _coresplit_peers

- name: Hold the host unless its site can spare it
  coresplit.aio._gate:
  register: _coresplit_gate

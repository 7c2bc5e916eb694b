---
- name: Check the peer
  coresplit.aio._rollout:
    phase: check_peer
  delegate_to: "{{ _coresplit_peer }}"
  become: true
  loop: "{{ _coresplit_schedule.peers[inventory_hostname] | default([]) }}"
  loop_control:
    loop_var: _coresplit_peer
  register: _coresplit_peers

- name: Run the steps, unless the site cannot spare the host
  # Before ansible-core 2.19, an import fails under an include whose name depends on the host.
  ansible.builtin.include_tasks: steps.yml

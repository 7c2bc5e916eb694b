---
- name: Disrupt the host while this run has the pair
  block:
    - name: Claim the pair, and check the peer
      coresplit.aio._turn:
        phase: claim
      delegate_to: "{{ _coresplit_peer }}"
      become: true
      loop: "{{ _coresplit_schedule.pairs[inventory_hostname] }}"
      loop_control:
        loop_var: _coresplit_peer
      register: _coresplit_peers

    - name: Run the hooks and steps, unless the site cannot spare the host
      # Before ansible-core 2.19, an import fails under an include whose name depends on the host.
      ansible.builtin.include_tasks: "{{ 'hooks.yml' if _coresplit_plan.hooks else 'steps.yml' }}"

  always:
    - name: Release the pair
      coresplit.aio._turn:
        phase: release
      delegate_to: "{{ _coresplit_peer }}"
      become: true
      loop: "{{ _coresplit_schedule.pairs[inventory_hostname] | reverse | list }}"
      loop_control:
        loop_var: _coresplit_peer

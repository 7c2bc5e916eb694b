---
- name: Stop unless the site can spare the host
  coresplit.aio._turn:
    phase: gate
  register: _coresplit_applied

- name: Run the hook before disruption
  ansible.builtin.include_tasks: "{{ _coresplit_plan.hooks.before }}"
  when: _coresplit_plan.hooks.before is defined

- name: Change the host, and hand it back
  block:
    - name: Claim the pair and check the peer again, since a drain takes minutes
      coresplit.aio._turn:
        phase: claim
      delegate_to: "{{ _coresplit_peer }}"
      become: true
      loop: "{{ _coresplit_applied.claimed }}"
      loop_control:
        loop_var: _coresplit_peer
      register: _coresplit_peers

    - name: Run the steps, unless the site cannot spare the host
      ansible.builtin.include_tasks: steps.yml

  always:
    # A host that is held now is handed back too. One that failed stays as the first hook left it.
    - name: Run the hook after disruption
      ansible.builtin.include_tasks: "{{ _coresplit_plan.hooks.after }}"
      when:
        - _coresplit_plan.hooks.after is defined
        - _coresplit_applied.verified is defined or _coresplit_applied.held is defined

- name: Note that the hooks have finished
  ansible.builtin.set_fact:
    _coresplit_finished: "{{ _coresplit_plan.run }}"

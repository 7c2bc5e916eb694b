---
- name: Stop unless it is the host's turn, and look at its pods
  coresplit.aio._apply:
    phase: begin
  become: true
  register: _coresplit_applied

- name: Change the host
  become: true
  environment:
    CORESPLIT_RUN: "{{ _coresplit_plan.run }}:{{ _coresplit_plan.stamp }}" # A module stops if another run came between.
    CORESPLIT_CLAIMED: "{{ 'yes' if _coresplit_applied.claimed else '' }}" # It renews the claim, or stops if that is lost.
  block:
    - name: Run the steps, role by role
      ansible.builtin.include_role:
        name: "{{ _coresplit_include.role }}"
        tasks_from: "{{ _coresplit_include.tasks }}"
        rolespec_validate: false
      vars:
        _coresplit_steps: "{{ _coresplit_plan.arguments[ansible_loop.index0] }}" # By stage.
      loop: "{{ _coresplit_plan.includes }}"
      loop_control:
        loop_var: _coresplit_include
        # Ansible merges equal includes of different hosts, which would reorder them. With this, only equal lists merge.
        extended: true

- name: Verify the result
  coresplit.aio._apply:
    phase: verify
  become: true
  register: _coresplit_applied

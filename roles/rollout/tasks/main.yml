---
- name: Plan, apply and summarise
  # Whatever the caller sets: a host that is refused, held or lost must not go on to its next task.
  ignore_errors: false
  ignore_unreachable: false
  block:
    - name: Plan
      coresplit.aio._plan:
        goal: "{{ _coresplit_goal }}"
        roles: "{{ _coresplit_roles | default(omit) }}"
        by_tags: "{{ _coresplit_by_tags | default(false) }}"
      become: true
      register: _coresplit_plan

    # Included, so that a host that is already right pays for one skipped task.
    - name: Apply the plan
      ansible.builtin.include_tasks: "{{ 'waves.yml' if _coresplit_plan.in_waves else 'steps.yml' }}"
      when: _coresplit_plan.apply

  always:
    - name: Summarise # noqa: run-once[task]
      coresplit.aio._rollout:
        phase: summary
        goal: "{{ _coresplit_goal }}"
      run_once: true

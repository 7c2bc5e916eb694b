---
- name: Plan, apply and sum up
  # Whatever the caller sets: a host that is refused, held or lost must not go on to its next step.
  ignore_errors: false
  ignore_unreachable: false
  block:
    - name: Plan
      ansible.builtin.import_tasks: plan.yml

    # Included, so that a host that is already right pays for one skipped task.
    - name: Apply the plan
      ansible.builtin.include_tasks: pending.yml
      when: _coresplit_plan.apply

  always:
    - name: Sum up # noqa: run-once[task]
      coresplit.aio._summary:
      run_once: true

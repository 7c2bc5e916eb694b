---
- name: Measure what the platform uses, and what disturbs dedicated CPUs
  hosts: "{{ lookup('coresplit.aio._hosts') }}" # coresplit_hosts or the group coresplit; no match is a failure.
  gather_facts: false
  strategy: linear # The advice and the reports wait for every host, whatever ansible.cfg says.
  pre_tasks:
    - name: Check the tags # noqa: run-once[task]
      coresplit.aio._rollout:
        phase: check_tags
        playbook: measure
      run_once: true
      tags: [always]
  tasks:
    - name: Measure
      ansible.builtin.import_role:
        name: coresplit.aio.measure
        # The role checks its variables itself, and reports a host whose variables are wrong instead of dropping it.
        rolespec_validate: false

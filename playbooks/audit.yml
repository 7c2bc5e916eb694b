---
- name: Audit the split between platform and application cores
  hosts: "{{ lookup('coresplit.aio._hosts') }}" # coresplit_hosts or the group coresplit; no match is a failure.
  gather_facts: false
  strategy: linear # The reports wait for every host, whatever ansible.cfg says.
  pre_tasks:
    - name: Check the tags # noqa: run-once[task]
      coresplit.aio._rollout:
        phase: check_tags
        playbook: audit
      run_once: true
      tags: [always]
  tasks:
    - name: Audit
      ansible.builtin.import_role:
        name: coresplit.aio.audit
        # The role checks its variables itself, and reports a host whose variables are wrong instead of dropping it.
        rolespec_validate: false

---
- name: Converge the split between platform and application cores
  hosts: "{{ lookup('coresplit.aio._hosts') }}" # coresplit_hosts or the group coresplit; no match is a failure.
  gather_facts: false
  strategy: linear # Waves need the hosts in step, whatever ansible.cfg says.
  pre_tasks:
    - name: Check the tags # noqa: run-once[task]
      coresplit.aio._rollout:
        phase: check_tags
        playbook: converge
      run_once: true
      tags: [always]
  tasks:
    - name: Converge
      ansible.builtin.import_role:
        name: coresplit.aio.converge
        rolespec_validate: false # The role checks its variables itself, and counts a host with wrong ones as failed.

---
- name: Capture hosts for an offline audit
  hosts: "{{ lookup('coresplit.aio._hosts') }}" # coresplit_hosts or the group coresplit; no match is a failure.
  gather_facts: false
  pre_tasks:
    - name: Check the tags # noqa: run-once[task]
      coresplit.aio._rollout:
        phase: check_tags
        playbook: capture
      run_once: true
      tags: [always]
  roles:
    - coresplit.aio.capture

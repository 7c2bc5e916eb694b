---
- name: Run the steps to a declaration
  ansible.builtin.include_role:
    name: coresplit.aio.converge
    tasks_from: steps
  when: not _coresplit_plan.undo

- name: Run the steps back to the original host
  ansible.builtin.include_role:
    name: coresplit.aio.reset
    tasks_from: steps
  when: _coresplit_plan.undo

- name: Survey the host again, as proof
  coresplit.aio._prove:
  become: true
  register: _coresplit_proof

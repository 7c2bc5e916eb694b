---
# Widen before the kubelet restarts and narrow after it, so that no pod or daemon is ever left without a CPU.
- name: Run the planned steps in order
  become: true
  environment: "{{ _coresplit_plan.environment }}"
  block:
    - name: Make room
      ansible.builtin.import_role:
        name: coresplit.aio.pods
        tasks_from: widen
        rolespec_validate: false

    - name: Set the kubelet
      ansible.builtin.import_role:
        name: coresplit.aio.kubelet
        rolespec_validate: false

    - name: Place the pods
      ansible.builtin.import_role:
        name: coresplit.aio.pods
        rolespec_validate: false

    - name: Confine the daemons
      ansible.builtin.import_role:
        name: coresplit.aio.daemons
        rolespec_validate: false

    - name: Set the pods' quota
      ansible.builtin.import_role:
        name: coresplit.aio.pods
        tasks_from: quota
        rolespec_validate: false

    - name: Confine the kernel's work
      ansible.builtin.import_role:
        name: coresplit.aio.daemons
        tasks_from: kernel
        rolespec_validate: false

    - name: Record the declaration and keep it across reboots
      coresplit.aio.cpu_split_state:
        state: present
        declaration: "{{ _coresplit_plan.stages.state.declaration }}"
        layout: "{{ _coresplit_plan.stages.state.layout }}"
      when: _coresplit_plan.stages.state is defined

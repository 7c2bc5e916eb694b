---
all:
  hosts:
    this_machine:
      ansible_connection: local
      ansible_pipelining: true
      ansible_python_interpreter: "{{ ansible_playbook_python }}"

---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Wait for the lab, and restore the scenario's guests
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - lab
          - up
          - --owner=molecule
          - "{{ lookup('ansible.builtin.env', 'CORESPLIT_LAB_SETUP', default='modern') }}"
        chdir: "{{ playbook_dir }}/../../../tests"
      changed_when: true

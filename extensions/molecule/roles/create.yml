---
- name: Start the lab
  ansible.builtin.import_playbook: ../_lab/create.yml

- name: Write the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Ask the lab how to reach its guest
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, inventory]
        chdir: "{{ playbook_dir }}/../../../tests"
      changed_when: false
      register: lab_inventory

    - name: Save the answer for the later phases
      ansible.builtin.copy:
        content: "{{ lab_inventory.stdout }}"
        dest: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/guests.json"
        mode: "0600"

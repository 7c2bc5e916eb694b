---
- name: Write the boot arguments, or set up their trial
  coresplit.aio.boot_arguments:
    arguments: "{{ _coresplit_steps.boot_arguments.arguments }}"
    reboot: "{{ _coresplit_steps.boot_arguments.reboot | default(omit) }}"
    timeout: "{{ _coresplit_steps.boot_arguments.timeout }}"
    allow: "{{ _coresplit_plan.allow }}"
  register: _coresplit_result_boot_arguments
  failed_when: # A rejected trial fails the host only once it is back on its old arguments.
    - _coresplit_result_boot_arguments is failed
    - _coresplit_result_boot_arguments.trial | default('') != 'rejected'

- name: Try the new boot arguments
  ansible.builtin.include_tasks: reboot.yml
  when: _coresplit_result_boot_arguments.trial | default('') == 'armed'
  vars:
    _coresplit_can_go_back: true

- name: Go back to the old boot arguments
  ansible.builtin.include_tasks: reboot.yml
  when: _coresplit_result_boot_arguments.trial | default('') == 'rejected'
  vars:
    _coresplit_can_go_back: false

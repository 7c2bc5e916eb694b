---
- name: Make the claim on the pair last through the trial
  coresplit.aio._turn:
    phase: extend
    seconds: "{{ _coresplit_steps.boot_arguments.timeout + 1800 }}"
  delegate_to: "{{ _coresplit_peer }}"
  loop: "{{ _coresplit_applied.claimed }}"
  loop_control:
    loop_var: _coresplit_peer

- name: Reboot, or say what to do about a host that does not come back
  block:
    - name: Reboot
      coresplit.aio._turn:
        phase: watch
        doing: waiting for the reboot to end
        task:
          ansible.builtin.reboot:
            msg: coresplit.aio is trying new boot arguments
            # Time for two boots, since a failed trial falls back. A server's firmware can take ten minutes or more.
            reboot_timeout: "{{ _coresplit_steps.boot_arguments.timeout + 1800 }}"
  rescue:
    - name: Fail the host
      ansible.builtin.fail:
        msg: >-
          The reboot for a trial of boot arguments failed. Only one boot has them, so reset the host if it hangs.
          {{ ansible_failed_result.msg | default('') }}

- name: Note that the host was rebooted
  ansible.builtin.set_fact:
    _coresplit_rebooted: "{{ _coresplit_plan.run }}"

- name: Put back the claim that the boot has cleared
  coresplit.aio._turn:
    phase: extend
    seconds: "{{ _coresplit_steps.boot_arguments.timeout + 1800 }}"
  delegate_to: "{{ _coresplit_peer }}"
  loop: "{{ _coresplit_applied.claimed }}"
  loop_control:
    loop_var: _coresplit_peer

- name: Keep the boot arguments if they passed their trial
  coresplit.aio.boot_arguments:
    arguments: "{{ _coresplit_steps.boot_arguments.arguments }}"
    reboot: "{{ _coresplit_steps.boot_arguments.reboot | default(omit) }}"
    timeout: "{{ _coresplit_steps.boot_arguments.timeout }}"
    allow: "{{ _coresplit_plan.allow }}"
  environment:
    CORESPLIT_RUN: "{{ _coresplit_plan.run }}:" # A boot clears the stamp that the plan saw.
  register: _coresplit_result_boot_arguments
  failed_when:
    - _coresplit_result_boot_arguments is failed
    - not (_coresplit_can_go_back and _coresplit_result_boot_arguments.trial | default('') == 'rejected')

---
- name: Set the kernel's housekeeping
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps.quiet_kernel.step }}"
  register: _coresplit_result_quiet_kernel

---
- name: Move kernel threads to the platform CPUs
  coresplit.aio.cpu_affinity:
    kernel_threads: "{{ _coresplit_steps.kthreads.kernel_threads }}"
    cpus: "{{ _coresplit_steps.kthreads.cpus }}"
  when: "'kthreads' in _coresplit_steps"
  register: _coresplit_result_kthreads

- name: Move IRQs and workqueues to the platform CPUs
  coresplit.aio.irq_affinity:
    cpus: "{{ _coresplit_steps.irqs.cpus }}"
    devices: "{{ _coresplit_steps.irqs.devices | default(omit) }}"
    workqueues: "{{ _coresplit_steps.irqs.workqueues | default(omit) }}"
  when: "'irqs' in _coresplit_steps"
  register: _coresplit_result_irqs

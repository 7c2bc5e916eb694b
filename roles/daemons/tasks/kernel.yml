---
- name: Move kernel threads to the platform CPUs
  coresplit.aio.cpu_affinity:
    kernel_threads: "{{ _coresplit_plan.stages.kthreads.kernel_threads }}"
    cpus: "{{ _coresplit_plan.stages.kthreads.cpus }}"
  when: _coresplit_plan.stages.kthreads is defined

- name: Move IRQs to the platform CPUs
  coresplit.aio.irq_affinity:
    cpus: "{{ _coresplit_plan.stages.irqs.cpus }}"
  when: _coresplit_plan.stages.irqs is defined

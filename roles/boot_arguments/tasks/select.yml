---
- name: Select boot arguments # noqa: run-once[task]
  coresplit.aio._rollout:
    phase: select
  run_once: true
  register: _coresplit_selected_boot_arguments

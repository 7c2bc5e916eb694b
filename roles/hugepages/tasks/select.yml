---
- name: Select huge pages # noqa: run-once[task]
  coresplit.aio._rollout:
    phase: select
  run_once: true
  register: _coresplit_selected_hugepages

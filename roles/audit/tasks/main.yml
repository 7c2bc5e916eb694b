---
# No host may drop out before the reports are written, or it would be missing from them. The verdict fails it.
- name: Examine the host
  coresplit.aio._audit:
    phase: examine
  become: true
  register: _coresplit_audit
  ignore_errors: true
  ignore_unreachable: true

- name: Report on all hosts # noqa: run-once[task]
  coresplit.aio._audit:
    phase: report
  run_once: true
  register: _coresplit_audits

- name: Give the verdicts, and sum them up
  block:
    - name: Give the verdict
      coresplit.aio._audit:
        phase: verdict
  always:
    - name: Summarise # noqa: run-once[task]
      coresplit.aio._audit:
        phase: summary
      run_once: true

---
# No host may drop out before the reports are written, or it would be missing from them. The verdict fails it.
- name: Check the variables
  coresplit.aio._measure:
    phase: prepare
  register: _coresplit_request
  ignore_errors: true

- name: Check the baseline # noqa: run-once[task]
  coresplit.aio._measure:
    phase: check_baselines
  run_once: true
  register: _coresplit_baselines

- name: Measure the host
  coresplit.aio.cpu_usage_info:
    seconds: "{{ _coresplit_request.options.seconds }}"
    trace: "{{ _coresplit_request.options.trace }}"
    allow: "{{ _coresplit_request.options.allow }}"
    # The declaration. Written by tests/generate.py.
    platform_cores: "{{ _coresplit_request.options.platform_cores | default(omit) }}"
    vswitch_cores: "{{ _coresplit_request.options.vswitch_cores | default(omit) }}"
    isolated_cores: "{{ _coresplit_request.options.isolated_cores | default(omit) }}"
    platform_cpus: "{{ _coresplit_request.options.platform_cpus | default(omit) }}"
    vswitch_cpus: "{{ _coresplit_request.options.vswitch_cpus | default(omit) }}"
    isolated_cpus: "{{ _coresplit_request.options.isolated_cpus | default(omit) }}"
    allow_split_cores: "{{ _coresplit_request.options.allow_split_cores | default(omit) }}"
    platform_memory: "{{ _coresplit_request.options.platform_memory | default(omit) }}"
    cpu_manager_policy: "{{ _coresplit_request.options.cpu_manager_policy | default(omit) }}"
    strict_reservation: "{{ _coresplit_request.options.strict_reservation | default(omit) }}"
    labels: "{{ _coresplit_request.options.labels | default(omit) }}"
    cfs_quota: "{{ _coresplit_request.options.cfs_quota | default(omit) }}"
    exempt_units: "{{ _coresplit_request.options.exempt_units | default(omit) }}"
    manage: "{{ _coresplit_request.options.manage | default(omit) }}"
    hugepages: "{{ _coresplit_request.options.hugepages | default(omit) }}"
    cpu_manager_policy_options: "{{ _coresplit_request.options.cpu_manager_policy_options | default(omit) }}"
    topology_manager_policy: "{{ _coresplit_request.options.topology_manager_policy | default(omit) }}"
    memory_manager_policy: "{{ _coresplit_request.options.memory_manager_policy | default(omit) }}"
    kubelet_timeout: "{{ _coresplit_request.options.kubelet_timeout | default(omit) }}"
    pod_placement: "{{ _coresplit_request.options.pod_placement | default(omit) }}"
    platform_pods: "{{ _coresplit_request.options.platform_pods | default(omit) }}"
    isolated_pods: "{{ _coresplit_request.options.isolated_pods | default(omit) }}"
    ovs_pmd: "{{ _coresplit_request.options.ovs_pmd | default(omit) }}"
    protect_platform_memory: "{{ _coresplit_request.options.protect_platform_memory | default(omit) }}"
    nic_queues: "{{ _coresplit_request.options.nic_queues | default(omit) }}"
    irq_devices: "{{ _coresplit_request.options.irq_devices | default(omit) }}"
    quiet_kernel: "{{ _coresplit_request.options.quiet_kernel | default(omit) }}"
    power: "{{ _coresplit_request.options.power | default(omit) }}"
    live_isolation: "{{ _coresplit_request.options.live_isolation | default(omit) }}"
    watch: "{{ _coresplit_request.options.watch | default(omit) }}"
    metrics_file: "{{ _coresplit_request.options.metrics_file | default(omit) }}"
    ignore_findings: "{{ _coresplit_request.options.ignore_findings | default(omit) }}"
    boot_isolation: "{{ _coresplit_request.options.boot_isolation | default(omit) }}"
    boot_arguments: "{{ _coresplit_request.options.boot_arguments | default(omit) }}"
    reboot: "{{ _coresplit_request.options.reboot | default(omit) }}"
  when: "'options' in _coresplit_request and inventory_hostname not in _coresplit_baselines.refusals"
  become: true
  environment:
    CORESPLIT_RUN: "measure:" # The module's messages then name variables instead of options.
  register: _coresplit_usage
  ignore_errors: true
  ignore_unreachable: true

- name: Report on all hosts # noqa: run-once[task]
  coresplit.aio._measure:
    phase: report
  run_once: true
  register: _coresplit_measured

- name: Give the verdicts, and the advice
  block:
    - name: Give the verdict
      coresplit.aio._measure:
        phase: verdict
  always:
    - name: Advise # noqa: run-once[task]
      coresplit.aio._measure:
        phase: summary
      run_once: true

---
- name: Converge
  hosts: coresplit
  gather_facts: false
  vars:
    coresplit_platform_cores: 1
    coresplit_platform_memory: 512Mi
    coresplit_vswitch_cpus: 2-3
    coresplit_cfs_quota: disabled
    coresplit_allow: [kubelet_restart, platform_overload] # An emulated kubelet alone can fill two CPUs.
  roles:
    - coresplit.aio.converge
    - coresplit.aio.audit

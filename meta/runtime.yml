---
# The action plugins use a few private parts of ansible-core, so the newest release that is tested is the limit.
requires_ansible: ">=2.17.0,<2.22"
action_groups:
  all:
    - boot_arguments
    - cfs_quota
    - cgroup_cpuset
    - cpu_affinity
    - cpu_power
    - cpu_split_info
    - cpu_split_state
    - cpu_usage_info
    - hugepages
    - irq_affinity
    - kubelet_reserved

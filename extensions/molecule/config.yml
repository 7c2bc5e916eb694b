---
# Shared by every scenario. A scenario's tests run the playbooks, since most need the state before and after each run.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  playbooks:
    create: ../_lab/create.yml
    destroy: ../_lab/destroy.yml
scenario:
  test_sequence:
    - create
    - verify
    - destroy
verifier:
  name: testinfra
  options:
    verbose: true
    durations: "10"

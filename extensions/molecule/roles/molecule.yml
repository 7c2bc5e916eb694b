---
# The usual molecule cycle on one guest. Its tests also run each role and each tag alone.
ansible:
  env:
    CORESPLIT_LAB_SETUP: modern
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/guests.json
  playbooks:
    create: create.yml
scenario:
  test_sequence:
    - create
    - converge
    - idempotence
    - verify
    - destroy
verifier:
  options:
    ansible-inventory: ${MOLECULE_EPHEMERAL_DIRECTORY}/guests.json

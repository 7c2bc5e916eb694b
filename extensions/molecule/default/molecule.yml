---
# cpu_affinity on a child process of the test itself. It needs no guest and no root.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
scenario:
  test_sequence:
    - verify
verifier:
  options:
    ansible-inventory: ${MOLECULE_SCENARIO_DIRECTORY}/inventory

---
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  name: from_performance_profile
  short_description: Turn an OpenShift PerformanceProfile into the collection's variables
  version_added: 2.0.0
  author: The coresplit.aio maintainers (@coresplit)
  description:
    - Gives the variables that do what the profile does, and lists each field that they cannot carry.
    - The variables include what the Node Tuning Operator derives, such as the static CPU manager policy.
  options:
    _input:
      description: One PerformanceProfile, as a map or as YAML or JSON text. Other documents beside it are passed over.
      type: raw
      required: true

EXAMPLES: |
  - name: Convert a profile
    vars:
      profile:
        kind: PerformanceProfile
        spec:
          cpu: {reserved: 0-1, isolated: 2-7}
          realTimeKernel: {enabled: true}
      converted: "{{ profile | coresplit.aio.from_performance_profile }}"
    ansible.builtin.assert:
      that:
        - converted.variables.coresplit_platform_cpus == '0-1'
        - "'spec.realTimeKernel.enabled' in converted.not_carried | map(attribute='field')"

RETURN:
  _value:
    description: The result of the conversion.
    type: dict
    contains:
      variables:
        description: The C(coresplit_) variables, ready for a file in C(group_vars). No consent is among them.
        type: dict
      not_carried:
        description: Each field that the variables do not carry, or not wholly, with its C(field), C(value) and C(reason).
        type: list
        elements: dict

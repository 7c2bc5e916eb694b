---
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  name: cpu_ids
  short_description: Turn a CPU list into numbers
  version_added: 1.0.0
  author: The coresplit.aio maintainers (@coresplit)
  description:
    - Gives each CPU once, in order, for loops and for Ansible's set filters.
  options:
    _input:
      description: CPUs in any form that the collection's variables take, such as V(0), V("0-1, 4") or V([0, "2-3"]).
      type: raw
      required: true

EXAMPLES: |
  - name: Count CPUs
    ansible.builtin.assert:
      that: ('0-1,40-41' | coresplit.aio.cpu_ids | length) == 4

  - name: Take some CPUs from others
    ansible.builtin.assert:
      that: ('0-7' | coresplit.aio.cpu_ids | difference([2, 3]) | coresplit.aio.cpulist) == '0-1,4-7'

RETURN:
  _value:
    description: The ids of the CPUs.
    type: list
    elements: int

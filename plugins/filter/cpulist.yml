---
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  name: cpulist
  short_description: Write CPUs as the kernel's list
  version_added: 1.0.0
  author: The coresplit.aio maintainers (@coresplit)
  description:
    - Gives the shortest list, in order and without repeats, as C(taskset -c), systemd and the kubelet take it.
  options:
    _input:
      description: CPUs in any form that the collection's variables take, such as V(0), V("0-1, 4") or V([0, "2-3"]).
      type: raw
      required: true

EXAMPLES: |
  - name: Tidy a list
    ansible.builtin.assert:
      that: ([5, '0-1', 4] | coresplit.aio.cpulist) == '0-1,4-5'

  - name: Expand a stride
    ansible.builtin.assert:
      that: ('0-7:2/4' | coresplit.aio.cpulist) == '0-1,4-5'

RETURN:
  _value:
    description: The list, which is empty for no CPU.
    type: str

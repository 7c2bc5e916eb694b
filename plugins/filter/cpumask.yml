---
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION:
  name: cpumask
  short_description: Write CPUs as the kernel's hex mask
  version_added: 1.0.0
  author: The coresplit.aio maintainers (@coresplit)
  description:
    - Gives the mask with a comma every 32 bits, as C(smp_affinity) and C(rps_cpus) take it.
  options:
    _input:
      description: CPUs in any form that the collection's variables take, such as V(0), V("0-1, 4") or V([0, "2-3"]).
      type: raw
      required: true

EXAMPLES: |
  - name: Make a mask for the kernel
    ansible.builtin.assert:
      that: ('0-1,40-41' | coresplit.aio.cpumask) == '300,00000003'

  - name: Make a mask for DPDK
    ansible.builtin.assert:
      that: ('4-5,36' | coresplit.aio.cpumask | replace(',', '')) == '1000000030'

RETURN:
  _value:
    description: The mask, without C(0x).
    type: str

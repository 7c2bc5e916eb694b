#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: irq_affinity
short_description: Steer IRQs and unbound workqueues to CPUs, and configure irqbalance to match
version_added: 1.0.0
description:
  - Configures irqbalance first, where it is installed, since it would undo the rest within seconds. The settings go in
    the environment file that its unit reads last, whatever the unit is called. A unit that reads none under C(/etc)
    gets a drop-in for C(/etc/coresplit-irqbalance.env). irqbalance is restarted only if it runs and a setting changed.
  - Then sets the default mask for new IRQs, the masks of unbound workqueues and each IRQ's, and reads them back.
  - An IRQ that is on some of its wanted CPUs and on no other is already right, because irqbalance narrows each to one.
  - An IRQ that cannot move is reported. It is neither a failure nor a change.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  cpus:
    description:
      - The online CPUs, such as V(0-1), for every IRQ that O(devices) does not match.
      - Without it, only O(devices) are steered.
    type: raw
  devices:
    description:
      - Devices whose IRQs get CPUs of their own, which irqbalance must leave alone. The first match wins.
      - Left out, the devices that were last given since boot, or else those that a converge recorded, keep their CPUs.
        Give V([]) to send their IRQs to O(cpus) too.
    type: list
    elements: dict
    suboptions:
      name:
        description:
          - A name from C(/proc/interrupts), an interface, a PCI address or an IRQ number.
          - A name is taken literally first, brackets and all. Otherwise wildcards work.
          - A bond, a VLAN or another interface with no IRQs of its own has those of the interfaces below it.
        type: str
        required: true
      cpus:
        description: A list of online CPUs.
        type: raw
        required: true
  workqueues:
    description: Whether unbound workqueues and writeback go to O(cpus) too. Otherwise they stay as they are.
    type: bool
    default: false
notes:
  - irqbalance's settings outlive a reboot, and the masks do not. After a converge, the boot service sets them again.
  - irqbalance is kept off O(devices) by the policy script C(/usr/local/sbin/coresplit-irq-policy), which knows them by
    PCI address or by name, since IRQ numbers change at boot. For other IRQs it runs the script that was set before.
  - Where SELinux is enforcing, irqbalance cannot run a script, so the IRQs are banned by number. After a converge, the
    boot service and the watcher write the numbers anew.
  - CRI-O keeps a copy of irqbalance's ban in C(/etc/sysconfig/orig_irq_banned_cpus), and restores it as it starts.
    Where that file exists it gets the new ban too, and reset takes ours out of it.
  - Before Linux 6.12 only a write shows that an IRQ cannot move, so the first check mode after a boot may count it as
    a change. The same goes for a lack of vectors on any kernel.
  - Refusals are remembered until the next boot in C(/run/coresplit/irq-refusals). Remove that file to try again.
"""

EXAMPLES = r"""
- name: Keep interrupts and workqueues on the first core
  coresplit.aio.irq_affinity:
    cpus: 0-1
    workqueues: true

- name: Serve one NIC from its own NUMA node
  coresplit.aio.irq_affinity:
    cpus: 0-1
    devices:
      - {name: eth0, cpus: 4-5}
"""

RETURN = r"""
moved:
  description: The IRQs that have a new mask, or in check mode would have.
  returned: success
  type: list
  elements: int
  sample: [24, 25, 31]
unmovable:
  description: The IRQs that stay outside their wanted CPUs.
  returned: success
  type: list
  elements: dict
  contains:
    irq:
      description: Its number.
      type: int
      sample: 36
    devices:
      description: Its names in C(/proc/interrupts).
      type: list
      elements: str
      sample: [nvme0q3]
    cpus:
      description: Where it stays.
      type: str
      sample: 4-5
    reason:
      description:
        - V(immovable) is managed by the kernel, or fixed. V(no_vectors) found no free vector on the wanted CPUs.
        - V(busy) was in the middle of a move. V(not_kept) read back with another mask, or has gone.
      type: str
      sample: immovable
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import execute
from ..module_utils._concerns.irqs.module import run


def main() -> None:
    device = {"name": {"type": "str", "required": True}, "cpus": {"type": "raw", "required": True}}
    argument_spec = {
        "cpus": {"type": "raw"},
        "devices": {"type": "list", "elements": "dict", "options": device},
        "workqueues": {"type": "bool", "default": False},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

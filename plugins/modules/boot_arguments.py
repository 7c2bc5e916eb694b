#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: boot_arguments
short_description: Set kernel boot arguments, in a trial boot that falls back by itself
version_added: 1.1.0
description:
  - Gives GRUB these arguments, through a fragment and C(update-grub) on Debian and Ubuntu, and through C(grubby) on
    the RHEL family. Other arguments are kept, except an C(isolcpus), C(nohz_full), C(rcu_nocbs) or C(irqaffinity)
    that one of these replaces.
  - A trial takes two calls with a reboot between them. The first arms a one-shot entry. The second proves the boot
    from sysfs and a stable kubelet, and only then makes the arguments permanent. It never reboots by itself.
  - A trial boot that panics, or is not confirmed within O(timeout), ends in a boot with the old arguments. The second
    call then fails with the cause, and quotes the kubelet's log if the kubelet was the cause.
  - Under a GRUB password, a trial is refused unless the running kernel's entry is C(--unrestricted).
  - Huge pages that the boot loader reserves already are left out. Arguments that the kernel would drop, such as a
    second count for one page size, or C(nohz_full) on a kernel with no tickless mode, are refused.
  - Where TuneD, StarlingX, OpenShift or ostree owns the arguments, it refuses and gives their own way.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  arguments:
    description:
      - All of the arguments that this collection is to keep. Those of an earlier call that are left out are removed.
      - They may have letters, digits and any of C(_.,:=/@+-).
    type: raw
    required: true
  reboot:
    description: V(trial) tries them once. V(later) makes them permanent at once, untried.
    type: str
    choices: [trial, later]
    default: trial
  allow:
    description: A trial needs V(reboot). Check mode only reports RV(needs).
    type: list
    elements: str
    choices:
      [kubelet_restart, pod_move, pod_disruption, link_reset, reboot, override_owner, degraded_peer, install_packages,
       platform_overload, tracing]
    default: []
  timeout:
    description: Seconds from the start of a trial boot until it reboots unconfirmed. The kubelet gets half of them.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Write an argument now, for the next maintenance window
  coresplit.aio.boot_arguments:
    arguments: [skew_tick=1]
    reboot: later

- name: Arm a trial of two arguments
  coresplit.aio.boot_arguments:
    arguments: [skew_tick=1, nosoftlockup]
    allow: [reboot]
  register: boot

- name: Boot them once
  ansible.builtin.reboot:
    reboot_timeout: 2400
  when: boot.trial == "armed"

- name: Prove them, and keep them
  coresplit.aio.boot_arguments:
    arguments: [skew_tick=1, nosoftlockup]
"""

RETURN = r"""
arguments:
  description: The arguments, one by one.
  returned: success
  type: list
  elements: str
  sample: [skew_tick=1]
needs:
  description: The consents that the change needs.
  returned: success
  type: list
  elements: str
  sample: [reboot]
trial:
  description:
    - V(armed) waits for a reboot, and V(confirmed) is permanent. Null where this call had no part in a trial.
    - With a failure, V(rejected) is a trial boot that is still running, and V(fell_back) one that is over.
  returned: success, and when a trial has failed
  type: str
  sample: armed
note:
  description: That the host was rebooted, and what is left of the trial until the next boot.
  returned: when RV(trial) is V(confirmed)
  type: str
reboot_pending:
  description: Whether the next boot has other arguments than this one.
  returned: success
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import ALLOW, execute
from ..module_utils._concerns.boot_arguments.module import DEFAULT_TIMEOUT, run


def main() -> None:
    argument_spec = {
        "arguments": {"type": "raw", "required": True},
        "reboot": {"type": "str", "choices": ["trial", "later"], "default": "trial"},
        "allow": {**ALLOW, "default": []},
        "timeout": {"type": "int", "default": DEFAULT_TIMEOUT},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_power
short_description: Set CPUs' governor, frequency range, energy preference and resume latency
version_added: 2.0.0
description:
  - Writes the settings to the running kernel, and reads each back. If one is not taken, all are put back.
  - A governor, frequency or preference that a CPU lacks is refused before anything is written.
  - A setting that is not given is left alone.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  cpus:
    description: The CPUs, such as V("4-7"). CPUs that share a frequency policy must be named together.
    type: raw
  governor:
    description: One of the CPUs' C(scaling_available_governors), such as V(performance).
    type: str
  min_mhz:
    description: The lowest frequency, in MHz.
    type: int
  max_mhz:
    description: The highest frequency, in MHz.
    type: int
  energy_preference:
    description: One of the CPUs' C(energy_performance_available_preferences), such as V(balance_power).
    type: str
  resume_latency_us:
    description:
      - Idle states that take more microseconds than this to wake from are not used.
      - V(0) allows no latency at all, so an idle CPU polls. V(unlimited) allows every idle state.
    type: raw
  groups:
    description: Several sets of CPUs, each with its own settings, in place of O(cpus). All are checked first.
    type: list
    elements: dict
    suboptions:
      cpus:
        description: As O(cpus).
        type: raw
        required: true
      governor:
        description: As O(governor).
        type: str
      min_mhz:
        description: As O(min_mhz).
        type: int
      max_mhz:
        description: As O(max_mhz).
        type: int
      energy_preference:
        description: As O(energy_preference).
        type: str
      resume_latency_us:
        description: As O(resume_latency_us).
        type: raw
  exclusive:
    description: Whether every other setting that this module has changed since boot goes back to what it was.
    type: bool
    default: false
notes:
  - The settings last until a reboot. The role C(power) also sets them again at each boot.
  - Most virtual machines have no frequency driver, and so take only O(resume_latency_us).
"""

EXAMPLES = r"""
- name: Keep two CPUs out of deep idle states
  coresplit.aio.cpu_power:
    cpus: 6-7
    resume_latency_us: 10

- name: Have one core poll when idle, and put back what was set on any CPU that is not named
  coresplit.aio.cpu_power:
    groups:
      - {cpus: 2-3, resume_latency_us: 100}
      - {cpus: 4-5, resume_latency_us: 0}
    exclusive: true
"""

RETURN = r"""
written:
  description: The new value of each kernel file that changed. Frequencies are in kHz there.
  returned: success
  type: dict
  sample: {/sys/devices/system/cpu/cpu6/cpufreq/scaling_governor: performance}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import execute
from ..module_utils._concerns.power.module import run


def main() -> None:
    settings = {
        "governor": {"type": "str"},
        "min_mhz": {"type": "int"},
        "max_mhz": {"type": "int"},
        "energy_preference": {"type": "str"},
        "resume_latency_us": {"type": "raw"},
    }
    group = {"cpus": {"type": "raw", "required": True}, **settings}
    argument_spec = {
        "cpus": {"type": "raw"},
        **settings,
        "groups": {"type": "list", "elements": "dict", "options": group},
        "exclusive": {"type": "bool", "default": False},
    }
    module = AnsibleModule(
        argument_spec,
        supports_check_mode=True,
        required_one_of=[("cpus", "groups")],
        mutually_exclusive=[("groups", name) for name in group],
    )
    execute(module, run)


if __name__ == "__main__":
    main()

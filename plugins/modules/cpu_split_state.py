#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cpu_split_state
short_description: Record a host's CPU split and keep it across reboots, or undo it
version_added: 1.0.0
description:
  - Keeps C(/var/lib/coresplit/state.json), which holds the declaration last applied, the one before it, and the
    original of every value that this collection's modules have changed.
  - Installs C(coresplit.service), which applies the declaration again after a boot or a kubelet start, with no Ansible
    on the host. It never restarts the kubelet or holds up a boot, and it confines nothing if the online CPUs
    have changed.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  state:
    description:
      - V(present) records O(declaration) and installs the service. It moves nothing by itself.
      - V(absent) puts every recorded value back, then removes the service and the record.
    type: str
    choices: [present, absent]
    default: present
  declaration:
    description:
      - The options of M(coresplit.aio.cpu_split_info) that declare a split. One that is left out stays as it is.
      - With O(state=absent), those of a run that stopped before it recorded them. RV(previous) then leads back to the
        recorded declaration.
    type: dict
  layout:
    description: The C(layout) that M(coresplit.aio.cpu_split_info) returned. It saves asking the API server.
    type: dict
  allow:
    description:
      - The consents for O(state=absent), out of V(kubelet_restart), V(pod_move), V(pod_disruption) and
        V(override_owner).
      - The default is V(kubelet_restart). Check mode lists what is needed, and refuses nothing.
    type: list
    elements: str
    choices:
      [kubelet_restart, pod_move, pod_disruption, link_reset, reboot, override_owner, degraded_peer, install_packages,
       platform_overload, tracing]
  only:
    description: Private to the roles, which name the areas of a narrow run with it.
    type: list
    elements: str
  step:
    description: Private to the roles, which run a step that has no module of its own with it.
    type: dict
"""

EXAMPLES = r"""
- name: Keep one platform core across reboots
  coresplit.aio.cpu_split_state:
    declaration:
      platform_cores: 1

- name: Undo everything, even if that moves running pods
  coresplit.aio.cpu_split_state:
    state: absent
    allow: [kubelet_restart, pod_disruption]
"""

RETURN = r"""
declaration:
  description: The declaration as it was recorded, with every value settled.
  returned: when O(state=present)
  type: dict
  sample: {platform_cpus: 0-1, cpu_manager_policy: none}
layout:
  description: The layout as it was recorded.
  returned: when O(state=present)
  type: dict
  sample: {platform: 0-1, pods: 0-7}
steps:
  description: What is undone, in the form of M(coresplit.aio.cpu_split_info)'s steps.
  returned: when O(state=absent)
  type: list
  elements: dict
previous:
  description:
    - The declaration before the last one, with earlier values for the options that only the last one set.
    - Null if there is none, or with RV(previous_refusal).
  returned: when O(state=absent)
  type: dict
previous_refusal:
  description: Why the host could not go wholly back to the declaration before the last one, or null.
  returned: when O(state=absent)
  type: str
  version_added: 2.0.0
host:
  description: Private to the roles, which use it to order a pair.
  returned: when O(state=absent), in check mode
  type: dict
pod_states:
  description: Private to the roles, which compare the pods before and after a run. Otherwise null.
  returned: when O(state=absent)
  type: dict
  version_added: 2.0.0
stamp:
  description: Private to the roles, which use it to notice another run.
  returned: when O(state=absent)
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

# Ansible ships only what is imported, and the boot service's program is packed from that.
from ..module_utils._agent import main as _agent  # noqa: F401  # pylint: disable=unused-import
from ..module_utils._ansible import ALLOW, execute
from ..module_utils._engine import reset, state


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "declaration": {"type": "dict"},
        "layout": {"type": "dict"},
        "allow": ALLOW,
        "only": {"type": "list", "elements": "str"},
        "step": {"type": "dict"},
    }
    module = AnsibleModule(argument_spec, supports_check_mode=True)
    execute(module, state.run if module.params["state"] == "present" else reset.run)


if __name__ == "__main__":
    main()

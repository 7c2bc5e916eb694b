#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hugepages
short_description: Set the number of huge pages of each size on each NUMA node
version_added: 1.1.0
description:
  - Writes the counts to the running kernel, and reads them back. If it finds too few pages, every count is put back.
  - Pages in use are never taken away, and pods that would not fit at the kubelet's next start need consent.
  - So do pages that would leave too little memory for what running pods use.
author:
  - The coresplit.aio maintainers (@coresplit)
extends_documentation_fragment:
  - coresplit.aio.attributes
options:
  pages:
    description:
      - A map of page size, such as V(2Mi) or V(1Gi), to its pages. A size that is not named is left alone.
      - A count is spread evenly over the NUMA nodes that have CPUs and memory.
      - A map gives each node's count, and none to the others. A NIC's name or a PCI address stands for its node.
    type: dict
    required: true
  allow:
    description: With V(pod_disruption), the counts are set even if running pods would no longer fit.
    type: list
    elements: str
    choices:
      [kubelet_restart, pod_move, pod_disruption, link_reset, reboot, override_owner, degraded_peer, install_packages,
       platform_overload, tracing]
    default: []
notes:
  - The kubelet offers the pages only after a restart. See O(coresplit.aio.kubelet_reserved#module:offer_hugepages).
  - The counts last until a reboot. The role C(hugepages) also sets them again at each boot.
"""

EXAMPLES = r"""
- name: Set 128 MiB aside, evenly over the NUMA nodes
  coresplit.aio.hugepages:
    pages: {2Mi: 64}

- name: Have them all on the second node
  coresplit.aio.hugepages:
    pages:
      2Mi: {1: 64}
"""

RETURN = r"""
pages:
  description: The count on each NUMA node, for each size that was named.
  returned: success
  type: dict
  sample: {2Mi: {"0": 0, "1": 64}}
memory_taken_ki:
  description: How much less memory is left for everything else. It is negative where pages were given back.
  returned: success
  type: int
  sample: 131072
needs:
  description: The consents that the change needs.
  returned: success
  type: list
  elements: str
  sample: [pod_disruption]
affected_pods:
  description: The running pods that the kubelet may not admit again at its next start.
  returned: success
  type: list
  elements: dict
  sample: [{namespace: ran, name: du, reason: will not fit, detail: "requests 8 pages of 1Gi, with 4 left"}]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import ALLOW, execute
from ..module_utils._concerns.hugepages.module import run


def main() -> None:
    argument_spec = {
        "pages": {"type": "dict", "required": True},
        "allow": {**ALLOW, "default": []},
    }
    execute(AnsibleModule(argument_spec, supports_check_mode=True), run)


if __name__ == "__main__":
    main()

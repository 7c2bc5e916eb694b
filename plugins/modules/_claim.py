#!/usr/bin/python
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _claim
short_description: Take or release a run's claim on one host of a pair (private)
version_added: 2.0.0
description:
  - Keeps C(/run/coresplit-claim.json), so that two runs never disrupt both hosts of a pair.
  - Private to this collection. It may change in any release.
author:
  - The coresplit.aio maintainers (@coresplit)
options:
  state:
    description: V(taken) gives way to another run's claim, and V(forced) does not.
    type: str
    choices: [taken, forced, released]
    required: true
  run:
    description: The run's id.
    type: str
    required: true
  host:
    description: The host that the run is to disrupt.
    type: str
    required: true
  seconds:
    description: How long the claim lasts unless it is renewed.
    type: int
    required: true
"""

EXAMPLES = r"""
- name: Claim this host for two minutes
  coresplit.aio._claim:
    state: taken
    run: 5f3a9c01
    host: edge-17-a
    seconds: 120
"""

RETURN = r"""
rival:
  description: The C(run), C(host) and C(seconds_left) of the claim that is in the way.
  returned: when another run has the claim
  type: dict
"""

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import execute
from ..module_utils._system import claim
from ..module_utils._system.session import Session


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    if params["state"] == "released":
        claim.release(session.machine, params["run"])
        return {}
    wanted = claim.Claim(params["run"], params["host"], params["seconds"])
    rival = claim.take(session.machine, wanted, force=params["state"] == "forced")
    return {"rival": {"run": rival.run, "host": rival.host, "seconds_left": rival.seconds_left}} if rival else {}


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["taken", "forced", "released"], "required": True},
        "run": {"type": "str", "required": True},
        "host": {"type": "str", "required": True},
        "seconds": {"type": "int", "required": True},
    }
    execute(AnsibleModule(argument_spec), run)


if __name__ == "__main__":
    main()

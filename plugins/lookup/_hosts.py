# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: _hosts
short_description: The host pattern of this collection's playbooks (private)
version_added: 1.0.0
author: The coresplit.aio maintainers (@coresplit)
description:
  - Gives C(coresplit_hosts), or else the group C(coresplit), and fails if that leaves no host to run on.
    Ansible itself would skip the play and report success.
  - Private to this collection. It may change in any release.
"""

EXAMPLES = r"""
- name: Run on the chosen hosts, or fail
  hosts: "{{ lookup('coresplit.aio._hosts') }}"
  tasks: []
"""

RETURN = r"""
_raw:
  description: The pattern.
  type: list
  elements: str
"""

from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.plugins.loader import lookup_loader
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import Refusal, quoted
from ..plugin_utils._variables import GROUP, read_variable

_NEED_NO_HOSTS = ("syntax", "listtasks", "listtags")


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any], **kwargs: object) -> list[str]:
        try:
            chosen = read_variable("hosts", variables, self._templar)
        except Refusal as refusal:
            raise AnsibleError(str(refusal)) from None
        pattern = chosen or GROUP
        if any(context.CLIARGS.get(option) for option in _NEED_NO_HOSTS):
            return [pattern]
        subject = f"coresplit_hosts {quoted(chosen)}" if chosen else f"The group {GROUP}"
        names = lookup_loader.get("ansible.builtin.inventory_hostnames", loader=self._loader, templar=self._templar)
        matched = set(names.run([pattern], variables))
        if not matched:
            raise AnsibleError(
                f"{subject} matches no host of the inventory. "
                f"Put the hosts in the group {GROUP}, or choose them with -e coresplit_hosts=PATTERN."
            )
        # Until a play's pattern is known, its hosts are all those within --limit.
        if matched <= set(variables["groups"]["all"]) - set(variables["ansible_play_hosts_all"]):
            raise AnsibleError(f"{subject} matches no host within --limit. Widen the limit.")
        return [pattern]

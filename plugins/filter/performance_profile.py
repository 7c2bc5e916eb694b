# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""OpenShift's PerformanceProfile as the collection's variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import yaml
from ansible.errors import AnsibleFilterError
from jinja2 import Undefined

from ..module_utils._core.errors import Refusal
from ..plugin_utils._performance_profile import convert

_KIND = "PerformanceProfile"


def from_performance_profile(value: object) -> dict[str, object]:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    try:
        return convert(_only_profile(value))
    except Refusal as refusal:
        raise AnsibleFilterError(str(refusal)) from None


def _only_profile(value: object) -> Mapping[str, Any]:
    """It may be among other documents, or in a List as `oc get` prints one."""
    try:
        # Ansible's own kinds of text are not for PyYAML.
        documents = list(yaml.safe_load_all(value.encode())) if isinstance(value, str) else value
    except (yaml.YAMLError, ValueError) as error:
        raise Refusal(f"The input of from_performance_profile is not YAML: {error}") from None
    maps = [each for each in (documents if isinstance(documents, list) else [documents]) if isinstance(each, Mapping)]
    maps += [item for each in maps if isinstance(each.get("items"), list) for item in each["items"]]
    profiles = [each for each in maps if isinstance(each, Mapping) and each.get("kind") == _KIND]
    if len(profiles) != 1:
        raise Refusal(
            f"The input of from_performance_profile has {len(profiles)} documents of kind {_KIND}. "
            "Give it one, as a map or as the text of its file."
        )
    return profiles[0]


class FilterModule:
    def filters(self) -> dict[str, Callable[[object], object]]:
        return {"from_performance_profile": from_performance_profile}

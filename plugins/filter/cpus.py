# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""CPU lists in templates, read as the collection's variables and modules read them."""

from __future__ import annotations

from collections.abc import Callable

from ansible.errors import AnsibleFilterError
from jinja2 import Undefined

from ..module_utils._core.cpuset import CpuSet
from ..module_utils._core.errors import Refusal
from ..module_utils._core.inputs import cpu_list


def cpulist(value: object) -> str:
    return str(_read(value, "cpulist"))


def cpu_ids(value: object) -> list[int]:
    return list(_read(value, "cpu_ids"))


def cpumask(value: object) -> str:
    return _read(value, "cpumask").mask()


def _read(value: object, name: str) -> CpuSet:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    try:
        return cpu_list(value, f"The input of {name}")
    except Refusal as refusal:
        raise AnsibleFilterError(str(refusal)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[[object], object]]:
        return {"cpulist": cpulist, "cpu_ids": cpu_ids, "cpumask": cpumask}

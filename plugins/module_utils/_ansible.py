# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The entry point from Ansible: the only file that knows AnsibleModule."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from ._core.changes import as_diff
from ._core.errors import MissingLibrary, SplitError
from ._core.option import Choices
from ._core.steps import CONSENTS, POD_DISRUPTION, read_consents
from ._core.wording import encodable
from ._system.lock import Run
from ._system.machine import Machine
from ._system.session import Session

Operation = Callable[[Session, Mapping[str, Any]], Mapping[str, object]]
ALLOW = {"type": "list", "elements": "str", "choices": Choices(CONSENTS)}  # The spec of the option `allow`.


def execute(module: AnsibleModule, operation: Operation) -> None:
    """Run one operation and report it. Its list of changes yields `changed` and the diff."""
    session = Session(Machine(), check_mode=module.check_mode, run=Run.from_environment())
    failure = None
    try:
        session.may_fail_pods = session.run is not None or POD_DISRUPTION in read_consents(module.params.get("allow"))
        result = dict(operation(session, module.params))
    except MissingLibrary as error:
        failure, result = f"{missing_required_lib(error.library, reason=error.reason)}. {error.fix}", {}
    except SplitError as error:
        failure, result = str(error), error.details
    except OSError as error:
        failure, result = f"The host refused: {error}. Check that the task runs as root (become: true).", {}
    finally:
        session.unlock()
    for warning in session.warnings:
        module.warn(encodable(warning))
    result = {"changed": bool(session.changes), **reportable(result)}
    if session.run:  # A registered result outlasts its play, and a later one must not take it for its own.
        result["_run"] = session.run.id
    if session.changes:  # Ansible prints it only with --diff.
        result["diff"] = as_diff(session.changes)
    if failure is None:
        module.exit_json(**result)
    module.fail_json(msg=encodable(failure), **result)


def reportable(value: Any) -> Any:
    """A process may give itself a name that is not UTF-8, and Ansible rejects a result that holds one."""
    if isinstance(value, str):
        return value if value.isascii() else encodable(value)
    if isinstance(value, dict):
        return {reportable(key): reportable(item) for key, item in value.items()}
    return [reportable(item) for item in value] if isinstance(value, (list, tuple)) else value

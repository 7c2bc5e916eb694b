# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the private actions share: one way to refuse, to print, and to read a host."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import Refusal, SplitError
from ..module_utils._core.status import Report
from ..module_utils._core.steps import DEGRADED_PEER
from ..module_utils._core.wording import plain
from ._fleet import PEERS, PLAN, TURN, Fleet
from ._holds import PeerCheck, live_hold, peer_problems
from ._plan_text import diff_lines, plan_lines
from ._reports import plan as plan_report
from ._reports.files import save
from ._reports.report import unpack
from ._reports.stored import Render, locked, merged
from ._summary import alike
from ._terminal import wrapped
from ._variables import GROUP, PREFIX
from ._waves import Member, layout_warning

Result = dict[str, Any]
_MOST_IN_FULL = 3


class Action(ActionBase):  # type: ignore[misc]
    """An action with several tasks has a method for each, which the task names in its option `phase`."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.vars: dict[str, Any] = task_vars or {}
        self.host: str = self.vars["inventory_hostname"]
        try:
            return {"changed": False, **getattr(self, self._task.args.get("phase", "main"))()}
        except SplitError as error:
            return {"changed": False, **error.details, "failed": True, "msg": str(error)}

    @property
    def play(self) -> str:
        """Tells this play from another of the same playbook, as no public variable does. Its batches share it."""
        return str(self._task.get_play()._uuid)

    @property
    def in_step(self) -> bool:
        """Whether every host ends a task before any starts the next. Waves depend on that."""
        return str(self._task.get_play().strategy).endswith(("linear", "debug"))

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(self.vars, self._templar, self.play)

    def is_brief(self, output: str = "auto") -> bool:
        """Whether hosts that are alike are shown once, by a later task. Out of step, no task comes after them all."""
        is_fleet = len(self.vars["ansible_play_hosts_all"]) > _MOST_IN_FULL
        return self.in_step and (output == "brief" or (output == "auto" and is_fleet))

    def is_brief_run(self) -> bool:
        return any(self.fleet.plan(name).get("brief") for name in self.fleet.targeted)

    def show_plans(self) -> None:
        """Those that were left to be shown once for all hosts that are alike."""
        plans = (self.fleet.plan(name) for name in self.fleet.running)
        reports = (plan["report"] for plan in plans if plan.get("brief") and "report" in plan)
        for first, *rest in alike(reports, plan_report.likeness):
            plan = plan_report.as_plan(self.fleet.plan(first["name"]))
            self.show(plan_lines(first["name"], plan, [each["name"] for each in rest]))
            self.show(diff_lines(first["name"], plan) if self._task.diff and self._task.check_mode else [])

    def require_turn(self) -> list[str]:
        """The last check before a host is changed. Returns the hosts on which this run has claimed its pair."""
        name, variables, turn = self.host, self.vars, self.vars[TURN]
        member = Member(name, **variables[PLAN]["member"])
        has_claimed = turn["hosts"][name] == "pair.yml"
        checks = [PeerCheck(**result["check"]) for result in variables[PEERS]["results"]] if has_claimed else []
        if reason := turn["holds"].get(name) or (member.disruptive and live_hold(member, checks)):
            raise Refusal(f"Held, with nothing changed: {reason}", held=variables[PLAN]["run"])
        problems = peer_problems(member, checks) if member.disruptive else []
        self.warn(f"{name} goes ahead on {DEGRADED_PEER}: {problem}." for problem in problems)
        # The summary compares the hosts of the play. Only this check reads one outside it.
        outside = (check for check in checks if check.name not in variables["ansible_play_hosts_all"])
        self.warn(filter(None, (layout_warning(member, Member(each.name, layout=each.layout)) for each in outside)))
        return [check.name for check in checks]

    def gather(self, variable: str, time: str) -> dict[str | None, list[Report]]:
        """The report that each host of the play has registered, by its coresplit_report_dir."""
        by_folder: dict[str | None, list[Report]] = {}
        for name in self.fleet.targeted:
            registered = self.fleet.variables(name).get(variable) or {}
            report = unpack(registered, name, self.play, time)
            by_folder.setdefault(self.fleet.report_dir(name, registered), []).append(report)
        return by_folder

    def publish(self, folder: str, name: str, version: int, reports: Sequence[Report], render: Render) -> None:
        """Write the files that `render` makes. Hosts that this run left out keep their entries of the JSON `name`."""
        path = Path(str(folder)).absolute()
        with locked(path):
            texts, warnings = merged(path / name, version, reports, self._left_out(), render)
            self.warn(warnings)
            self.write_reports(folder, texts)

    def _left_out(self) -> set[str]:
        """None after a run of the whole group, so that a host which has left the group leaves the reports too."""
        group, targeted = self.vars["groups"].get(GROUP), set(self.fleet.targeted)
        is_whole = group and targeted.issuperset(group) and not self.vars.get("ansible_limit")
        if not self.in_step:  # Each host reports for itself.
            return set(self.fleet.inventory)
        return set() if is_whole else set(self.fleet.inventory) - targeted

    def write_reports(self, folder: str, texts: Mapping[str, str]) -> None:
        path = Path(str(folder)).absolute()
        for name, text in texts.items():
            save(path / name, text.encode(), 0o666, "coresplit_report_dir")
        self.show(wrapped(f"{', '.join(texts)} in {path}", "Reports: "))

    def show(self, lines: Sequence[str]) -> None:
        show(self, lines)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._display.warning(plain(warning))

    def read(self, options: Mapping[str, object] | None, root: str | None = None, run: str = "read") -> Result:
        """cpu_split_info's result, from the host or a capture of it. With no options, the steps of a reset."""
        if options is None:
            return self.read_undo(root, run=run)
        return read_capture(options, root) if root else self._ask("cpu_split_info", options, run)

    def read_undo(self, root: str | None, unrecorded: Mapping[str, object] | None = None, run: str = "read") -> Result:
        """`unrecorded` has the options of a run that stopped before it recorded them."""
        args = {"state": "absent", **({} if unrecorded is None else {"declaration": unrecorded})}
        return read_capture(args, root, _undo_in_capture) if root else self._ask("cpu_split_state", args, run)

    def _ask(self, module: str, args: Mapping[str, object], run: str) -> Result:
        task = self._task
        before = task.check_mode, task.environment
        # With CORESPLIT_RUN set, a module's messages name variables instead of options.
        task.check_mode, task.environment = True, [*(task.environment or []), {"CORESPLIT_RUN": f"{run}:"}]
        try:
            result: Result = self._execute_module(f"coresplit.aio.{module}", dict(args), task_vars=self.vars)
        finally:
            task.check_mode, task.environment = before
        result.pop("invocation", None)
        return result

    def run_action(self, name: str, options: Mapping[str, object]) -> Result:
        """Run one of Ansible's own actions, as part of this task."""
        task, shared = self._task.copy(), self._shared_loader_obj
        task.action, task.args = name, dict(options)
        action = shared.action_loader.get(
            name, task, self._connection, self._play_context, self._loader, self._templar, shared
        )
        return dict(action.run(task_vars=self.vars))


def show(action: ActionBase, lines: Sequence[str], stderr: bool = False) -> None:
    """For people, since the default callback would print a result as JSON. The result has the same facts."""
    if lines and "json" not in constants.DEFAULT_STDOUT_CALLBACK and not action._task.no_log:
        action._display.display("\n".join(lines), stderr=stderr)


def show_at_once(action: ActionBase, lines: Sequence[str]) -> None:
    """Into a pipe or a CI log, Ansible holds its standard output back until the next task."""
    show(action, lines, stderr=True)


def carried(result: Mapping[str, Any], layout: Mapping[str, str] | None) -> Result:
    """What Ansible itself wants from a module's result, such as the interpreter that it found, and our public fact."""
    facts = {**result.get("ansible_facts", {}), "cpu_split_layout": layout}
    return {"ansible_facts": facts, **{key: result[key] for key in ("warnings", "deprecations") if key in result}}


def read_capture(options: Mapping[str, object], root: str, operation: Callable[..., Any] | None = None) -> Result:
    """A module's result from a copy of a host. `operation` is its job in the engine, by default cpu_split_info's."""
    # Imported here, since a run against live hosts needs none of it on the controller.
    from ..module_utils._ansible import reportable
    from ..module_utils._engine import info
    from ..module_utils._system.machine import Machine
    from ..module_utils._system.session import Session

    session = Session(Machine(root), check_mode=True)
    try:
        result = dict((operation or info.run)(session, {**options, "root": root, "_prefix": PREFIX}))
    except SplitError as error:
        result = {**error.details, "failed": True, "msg": str(error)}
    except OSError as error:
        result = {"failed": True, "msg": f"{PREFIX}root cannot be read: {error}. Check its path and permissions."}
    if session.warnings:
        result["warnings"] = session.warnings
    return dict(reportable(result))


def _undo_in_capture(session: Any, params: Mapping[str, Any]) -> Mapping[str, object]:
    from ..module_utils._engine import captured_reset

    return captured_reset.run(params["root"], params)

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks at the start and the end of a run, which concern all its hosts."""

from __future__ import annotations

from ..module_utils._concerns.registry import AREAS
from ..module_utils._core.errors import Refusal
from ..plugin_utils import _waves
from ..plugin_utils._accounts import Accounts
from ..plugin_utils._action import Action, Result
from ..plugin_utils._fleet import PLAN
from ..plugin_utils._progress import wave_lines
from ..plugin_utils._reports.run import after_failure, totals
from ..plugin_utils._summary import as_stats, errors_left, summarise, summary_lines
from ..plugin_utils._tags import is_selected, selected_areas


class ActionModule(Action):
    def check_tags(self) -> Result:
        """Once for each of our playbooks: Ansible would run no task, and report success."""
        playbook = self._task.args["playbook"]
        has_tags = playbook == "converge"
        # Whoever imports the playbook under a tag of their own may leave it out.
        is_callers_choice = set(self._task.tags) != {"always"}
        if is_callers_choice or (selected_areas(self.vars, ()) if has_tags else is_selected(self.vars, set())):
            return {}
        ours = f"Its tags are: {', '.join(AREAS)}." if has_tags else "It has no tags: drop --tags and --skip-tags."
        raise Refusal(f"The run's tags select nothing of coresplit.aio.{playbook}. {ours}")

    def summary(self) -> Result:
        """Once for the play's batch: what became of every host so far. It also writes the reports."""
        if (self.vars.get(PLAN) or {}).get("skipped"):
            return {"skipped": True}
        fleet, goal, brief = self.fleet, self._task.args["goal"], self.is_brief_run()
        # Out of step, the other hosts may be anywhere in their tasks.
        names = fleet.targeted if self.in_step else [self.host]
        members, plans = [fleet.member(name) for name in names], [fleet.plan(name) for name in names]
        if not any(plan.get("apply") for plan in plans):
            self.show_plans()
        accounts, check = Accounts(self, goal), self._task.check_mode
        if check:
            self._foresee(brief)
            accounts.write_plans()
        self.warn(_waves.layout_warnings(members))
        runs = [] if check else [accounts.of_run(name) for name in names]
        summary = summarise(_waves.outcomes(members), map(fleet.last_seen, names), plans)
        summary.update(errors_left({name: fleet.ending(name) for name in names}))
        summary.update({**totals(runs), **after_failure(runs, accounts.commands)})
        self.show(summary_lines(summary, brief))
        accounts.write_run(runs)
        return {"summary": summary, **as_stats(goal, summary)}

    def _foresee(self, brief: bool) -> None:
        """What a real run would say as it orders the hosts."""
        try:
            members = self.fleet.members()
        except Refusal as refusal:
            self.warn([str(refusal)])
            return
        self.show(wave_lines(members, brief))
        misspelt = dict.fromkeys(_waves.misspelt_sites(members).values())
        self.warn([*(f"Hosts would be held: {reason}" for reason in misspelt), *_waves.lone_site_warnings(members)])

# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give a cpuset partition to each pod that has its CPUs to itself, and clear what one that has ended leaves behind."""

from __future__ import annotations

import posixpath

from ...._concerns.placement.partitions import settings, writing
from ...._concerns.placement.partitions.claims import CONTAINER_LOGS
from ...._concerns.placement.partitions.findings import describe_blocked
from ...._concerns.placement.partitions.settings import APPLICATION, Isolation
from ...._concerns.placement.partitions.survey import Survey, take_survey
from ...._concerns.placement.partitions.tree import PARTITION
from ...._concerns.placement.pods import pool_file
from ...._core.errors import Failure
from ...._core.wording import plain
from ...._host import pods
from ...._system import lock, record
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from ...._system.program import log
from ..recorded import Recorded
from ..schedule import NEVER, Job
from .placing import LOCK_POLL

WAITING_POLL = 2.0  # Nothing tells when a cgroup is given its CPUs,
BLOCKED_POLL = 60.0  # or when a pinned process ends.


class Isolating(Job):
    title = "isolate every pod"
    is_urgent = True  # Its file changes together with the cgroups, so it is right between a run's steps.
    sees_changes = True

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.folders = (record.FOLDER,)
        self._blocked: set[str] = set()

    def run(self, recorded: Recorded, now: float) -> float:
        machine = self.machine
        if not settings.is_in_use(machine):
            self.folders = (record.FOLDER,)
            return NEVER
        with writing.locked(machine):
            if lock.is_held(machine):
                return LOCK_POLL
            isolation, stored = settings.load(machine), pool_file.load(machine)
            self.folders = folders = [record.FOLDER, *(self._sources(isolation, stored) if stored else ())]
            survey = take_survey(machine, isolation, stored)
            failed = writing.carry_out(machine, survey)
        for claim in (claim for claim in survey.granted if claim not in failed):
            # The file tells of an invalid partition, and its parent of its end.
            folders += [f"{MOUNT}{claim.cgroup}/{PARTITION}", MOUNT + posixpath.dirname(claim.cgroup)]
            if claim in survey.missing:
                log(plain(f"Isolated CPUs {claim.cpus} for pod {claim.title}."))
        self._log_the_rest(survey)
        for claim, cause in failed.items():
            raise Failure(f"Pod {claim.title} got no partition of CPUs {claim.cpus}. {cause}.")
        return WAITING_POLL if survey.waiting else BLOCKED_POLL if survey.blocked else NEVER

    def _sources(self, isolation: Isolation, stored: pool_file.PoolFile) -> list[str]:
        """The folders where a pod or a container with exclusive CPUs shows."""
        of_pods = [stored.pod_logs, *(MOUNT + path for path in pods.pod_parents(self.machine, stored.pod_roots))]
        of_containers = [CONTAINER_LOGS, posixpath.dirname(stored.cpu_checkpoint)]
        return of_pods + (of_containers if APPLICATION in isolation.functions else [])

    def _log_the_rest(self, survey: Survey) -> None:
        granted = {claim.cgroup for claim in survey.granted}
        for path, cpus in survey.tree.held.partitions.items():
            if path not in granted:
                log(f"CPUs {cpus} are no longer isolated.")
        before, self._blocked = self._blocked, {describe_blocked(*each) for each in survey.blocked.items()}
        for line in sorted(self._blocked - before):
            log(plain(line))

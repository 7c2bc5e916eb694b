# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which claims can be met, and the exclusive lists that they take. The plan, the audit and the watcher all ask here.

A pod's cgroup is far from the root, so its partition is a remote one: each cgroup above it lists its CPUs as exclusive.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...._core.cgroups import ancestors, contains_pods
from ...._core.changes import Change
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.processes import Process
from ...._core.wording import some
from ...._system.machine import Machine
from ...._system.processes import read_processes
from ...._system.sysfs import read_online
from ..pods.pool_file import PoolFile
from .claims import Claim, find_claims
from .settings import APPLICATION, Isolation
from .tree import MEMBER, VALID, Tree


@dataclass
class Survey:
    tree: Tree
    granted: list[Claim] = field(default_factory=list)
    blocked: dict[Claim, str] = field(default_factory=dict)  # With the reason.
    waiting: list[Claim] = field(default_factory=list)  # Their cgroups are yet to be given these CPUs.
    lists: dict[str, CpuSet] = field(default_factory=dict)  # What we need in each exclusive list, stand-ins too.
    stand_ins: dict[str, CpuSet] = field(default_factory=dict)

    @property
    def missing(self) -> list[Claim]:
        return [claim for claim in self.granted if not self.tree.has_partition(claim.cgroup, claim.cpus)]

    @property
    def unwanted(self) -> list[str]:
        """Our partitions that must go. An invalid one is among them: it can only be made anew."""
        right = {claim.cgroup for claim in self.granted} - {claim.cgroup for claim in self.missing}
        return [path for path in self.tree.held.partitions if path not in right and self.tree.state(path) != MEMBER]

    @property
    def new_lists(self) -> dict[str, CpuSet]:
        """The whole of each exclusive list that must change, parents first."""
        paths = sorted({*self.lists, *self.tree.held.lists})
        wanted = {path: self.tree.foreign(path) | self.lists.get(path, NO_CPUS) for path in paths}
        return {path: cpus for path, cpus in wanted.items() if cpus != self.tree.exclusive(path)}

    @property
    def changes(self) -> list[Change]:
        tree, made = self.tree, {claim.cgroup: claim for claim in self.missing}
        return [
            *(Change("partition", path, tree.state(path), MEMBER) for path in self.unwanted if path not in made),
            *(
                Change("exclusive CPUs", path, str(tree.exclusive(path)) or None, str(cpus) or None)
                for path, cpus in self.new_lists.items()
            ),
            *(
                Change("partition", path, tree.state(path), f"{VALID} on CPUs {claim.cpus}", f"of {claim.title}")
                for path, claim in made.items()
            ),
        ]


def take_survey(machine: Machine, isolation: Isolation, stored: PoolFile | None, *, foresee: bool = False) -> Survey:
    """`foresee` is for a plan: pods and containers are taken to have the CPUs that they are due."""
    survey = Survey(Tree(machine))
    if stored is None or not isolation.functions:
        return survey
    tree, judge = survey.tree, _Judge(machine, survey, isolation, stored)
    claims = find_claims(machine, tree, isolation, stored, foresee)
    # A new claim never costs a pod the partition that it has.
    for claim in sorted(claims, key=lambda each: not tree.has_partition(each.cgroup, each.cpus)):
        if obstacle := judge.obstacle(claim):
            survey.blocked[claim] = obstacle
        elif foresee or tree.cpus(claim.cgroup) == claim.cpus:
            judge.grant(claim)
        else:
            survey.waiting.append(claim)
    return survey


class _Judge:
    def __init__(self, machine: Machine, survey: Survey, isolation: Isolation, stored: PoolFile) -> None:
        self._machine, self._survey, self._tree = machine, survey, survey.tree
        self._platform, self._application, self._roots = isolation.platform, stored.pools.default, stored.pod_roots
        self._processes: Sequence[Process] | None = None

    def obstacle(self, claim: Claim) -> str:
        """Empty where there is none."""
        if claim.sharers:
            return f"it shares them with {some(claim.sharers)}"
        if self._tree.has_partition(claim.cgroup, claim.cpus):
            return ""
        return next(self._obstacles(claim), "")

    def grant(self, claim: Claim) -> None:
        survey = self._survey
        stand_ins = self._stand_ins(claim)
        survey.granted.append(claim)
        survey.stand_ins.update(stand_ins)
        for path, cpus in (*stand_ins.items(), *dict.fromkeys(_chain(claim), claim.cpus).items()):
            survey.lists[path] = survey.lists.get(path, NO_CPUS) | cpus

    def _obstacles(self, claim: Claim) -> Iterator[str]:
        """The cheapest come first."""
        tree = self._tree
        taken = CpuSet.union([claim.cpus, *map(self._listed, self._roots)])
        if claim.function == APPLICATION and self._application <= taken:
            # The kernel gives a cgroup that has lost all its CPUs those of its parent, which are the other pools'.
            yield "they are the last application CPUs outside partitions, and the other pods need one"
        for path in _chain(claim):
            listed = self._listed(path) | claim.cpus
            for sibling in tree.siblings(path):
                if self._listed(sibling) & claim.cpus:
                    yield f"the cgroup {sibling} lists CPUs {self._listed(sibling)} as exclusive"
                if tree.cpus(sibling) & claim.cpus and tree.cpus(sibling) <= listed:
                    yield f"the cgroup {sibling} has only CPUs {tree.cpus(sibling)}"
        for path in (path for path, cpu in self._stand_ins(claim).items() if not cpu):
            yield f"the cgroup {path} beside it has CPUs {tree.cpus(path)}"
        if pinned := self._pinned(claim.cpus):
            yield f"{some(process.title for process in pinned)} would lose a pin to them"

    def _listed(self, path: str) -> CpuSet:
        return self._tree.foreign(path) | self._survey.lists.get(path, NO_CPUS)

    def _stand_ins(self, claim: Claim) -> dict[str, CpuSet]:
        """A partition is invalid beside a cgroup with any of its CPUs, such as a QoS slice that has them all.

        That list cannot be emptied. But the kernel judges a cgroup that has an exclusive list by that list alone, and
        such a list does nothing until there is a partition in it. So each of these cgroups lists one other CPU.
        """
        tree, found = self._tree, dict[str, CpuSet]()
        family = [claim.cgroup, *tree.siblings(claim.cgroup)]
        for path in family[1:]:
            if tree.cpus(path) & claim.cpus and not tree.foreign(path) and path not in self._survey.stand_ins:
                others = [each for each in family if each != path]
                used = CpuSet.union([*found.values(), *map(self._listed, others), *map(tree.exclusive, others)])
                # Nor may an exclusive list cover all the CPUs of a cgroup beside it.
                used |= CpuSet.union(cpus for cpus in map(tree.cpus, others) if len(cpus) == 1)
                free = [*(self._platform - used), *(self._application - used - claim.cpus)]
                found[path] = CpuSet(sorted(free, key=lambda cpu: cpu not in tree.exclusive(path))[:1])
        return found

    def _pinned(self, cpus: CpuSet) -> list[Process]:
        """What runs outside the pods and was put on these CPUs. A mask that nobody chose has the platform's too."""

        def among(processes: Sequence[Process] | None) -> list[Process]:
            outside = (each for each in processes or () if not (each.is_kernel_thread or contains_pods(each.cgroup)))
            return [each for each in outside if any(mask & cpus and not mask & self._platform for mask in each.masks)]

        online = read_online(self._machine)
        if self._processes is None:
            self._processes = read_processes(self._machine, online, thread_names=False) or ()
        # A second look, since a container that is starting may have entered its pod between two reads.
        pids = {process.pid for process in among(self._processes)}
        return among(read_processes(self._machine, online, only=pids, thread_names=False)) if pids else []


def _chain(claim: Claim) -> list[str]:
    return [claim.cgroup, *ancestors(claim.cgroup)]

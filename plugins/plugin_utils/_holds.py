# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What keeps a host from its turn: the run's failures so far, and its peers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..module_utils._core.errors import quoted
from ..module_utils._core.steps import DEGRADED_PEER
from ..module_utils._core.wording import counted, plain, some
from ..module_utils._system import claim
from ._waves import FAILED, UNPLANNED, Member


@dataclass(frozen=True)
class PeerCheck:
    """What one host of a pair said just now. The host that is to be disrupted is only asked for the claim."""

    name: str
    problem: str | None = None  # Follows "its peer NAME".
    busy: bool = False
    layout: Mapping[str, str] | None = None
    rival: Mapping[str, Any] | None = None  # Another run's claim on it.
    reached: bool = True


def failed_sites(members: Iterable[Member]) -> list[str]:
    """A host with no site counts as one."""
    return [name for _, name in dict.fromkeys(each.site_key for each in members if each.failed)]


def stop(members: Sequence[Member], limit: int | None) -> str | None:
    """Why the failures among these hosts keep every other from starting."""
    if limit is None:
        broken = failed_sites(each for each in members if each.state == FAILED)
        advice = "Mend that and run again, or set coresplit_max_failed_sites."
        return f"the rollout stopped, since the change failed at {some(broken)}. {advice}" if broken else None
    if len(failed := failed_sites(members)) <= limit:
        return None
    return (
        f"more sites have failed than coresplit_max_failed_sites {limit} allows: {some(failed)}. "
        "Mend them, or raise the limit."
    )


def hold(member: Member, others: Iterable[Member]) -> str | None:
    """Why what this run has seen of a host's peers keeps it from its turn."""
    for peer in others:
        if peer.state == FAILED:
            return f"its peer {peer.name} failed in this run. Mend that host, then run again."
        if peer.state == UNPLANNED and member.needs_peer:
            return _degraded(f"its peer {peer.name} was unreachable or refused in this run")
    return None


def peer_problems(member: Member, checks: Sequence[PeerCheck]) -> list[str]:
    """What `degraded_peer` consents to."""
    alone = f"no other host of the inventory has the site {quoted(member.site)}"
    if member.duplex and not checks:
        return [f"it is one of a duplex pair, but {alone}"]
    if member.may_be_sliced and member.site and not checks:
        return [f"{alone}, and AWX hides a peer that is in another slice of the job"]
    return [f"its peer {each.name} {each.problem}" for each in checks if each.problem and each.name != member.name]


def live_hold(member: Member, checks: Sequence[PeerCheck]) -> str | None:
    """Why what the hosts of its site have just said keeps a host from its turn."""
    for check in checks:  # No consent covers these: another run may be about to restart the peer's kubelet.
        if check.rival:
            return _claimed(check.rival)
        if check.busy:
            return f"another run is changing its peer {check.name}. Run again when that has ended."
        if check.problem and check.name == member.name:
            return f"it {check.problem}. Mend that, then run again."
    problems = peer_problems(member, checks)
    return _degraded("; ".join(problems)) if problems and DEGRADED_PEER not in member.allow else None


def _claimed(rival: Mapping[str, Any]) -> str:
    left = rival["seconds_left"]
    expiry = f"in {counted(left, 'second')}" if left else "when its step ends"
    return (
        f"another run has claimed the pair, to disrupt {plain(rival['host'])}. Run again when that run has ended. "
        f"If it was killed, its claim expires {expiry}, or remove {claim.PATH} on both hosts."
    )


def _degraded(cause: str) -> str:
    return f"{cause}. Mend that first, or add {DEGRADED_PEER} to coresplit_allow."

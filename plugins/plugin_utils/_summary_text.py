# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A run's waves and its summary, as lines for a terminal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from ..module_utils._core.wording import counted, some
from ._terminal import wrapped


def wave_lines(waves: Mapping[str, int], brief: bool = False) -> list[str]:
    hosts = defaultdict(list)
    for name, wave in sorted(waves.items(), key=lambda each: each[1]):
        hosts[wave].append(name)
    if len(waves) < 2:
        return []
    if not brief:
        return [line for wave, names in hosts.items() for line in wrapped(", ".join(names), f"Wave {wave}: ")]
    texts = []
    for size, (first, *rest) in groupby(hosts, key=lambda wave: len(hosts[wave])):
        count = counted(size, "host")
        texts.append(f"Waves {first}-{rest[-1]}: {count} each." if rest else f"Wave {first}: {count}.")
    return wrapped(" ".join(texts))


def progress_lines(wave: int, last: int, names: Sequence[str], so_far: Counter[str]) -> list[str]:
    ended = ", ".join(f"{number} {state}" for state, number in so_far.items())
    text = f"{counted(len(names), 'host')} ({some(names)})." + (f" So far: {ended}." if ended else "")
    return wrapped(text, f"Wave {wave} of {last}: ") if wave and last > 1 else []


def summary_lines(summary: Mapping[str, Any], brief: bool) -> list[str]:
    texts = [f"Rebooted: {some(summary['rebooted'])}"] if "rebooted" in summary else []
    texts += [f"Still wrong on {some(each['hosts'])}: {each['error']}" for each in summary.get("errors", ())]
    texts += [f"On {name}, pod {pod}" for name, pods in summary.get("harmed_pods", {}).items() for pod in pods]
    notes = [line for text in texts for line in wrapped(text, margin="  ")]
    return [*_tally_lines(summary, brief), *(["", *notes] if notes else [])]


def _tally_lines(summary: Mapping[str, Any], brief: bool) -> list[str]:
    hosts = summary["hosts"]
    if not brief:
        return ["Summary:", *(line for state in hosts for line in wrapped(", ".join(hosts[state]), f"  {state}: "))]
    sections = {
        "Hosts": [(len(names), f"{state}: {some(names)}") for state, names in hosts.items()],
        "Hosts with a finding": [(each["hosts"], f"{each['severity']}: {each['id']}") for each in summary["findings"]],
        "Hosts that lack a consent": [(number, name) for name, number in summary["missing_consents"].items()],
        "Pods": [(summary["affected_pods"], "affected")] if summary["affected_pods"] else [],
    }
    lines = [f"Summary of {counted(sum(map(len, hosts.values())), 'host')}:"]
    for title, rows in sections.items():
        lines += [f"  {title}"] if rows else []
        lines += [line for number, text in rows for line in wrapped(text, f"{number:9}  ")]
    return lines

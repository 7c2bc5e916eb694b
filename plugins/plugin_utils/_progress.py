# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How far a run has come, as lines for a terminal."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from ..module_utils._core.wording import counted, some
from . import _waves
from ._terminal import wrapped

TICK_SECONDS = 30.0


def wave_lines(members: Sequence[_waves.Member], brief: bool = False) -> list[str]:
    batches = _waves.batches(members)
    if sum(len(site) for sites in batches for site in sites) < 2:
        return []
    if not brief:
        turns = ([", ".join(each.name for each in turn) for turn in _waves.turns(sites)] for sites in batches)
        return [line for wave, each in enumerate(turns, 1) for line in wrapped("; then ".join(each), f"Wave {wave}: ")]
    texts = []
    for size, (first, *rest) in groupby(range(1, len(batches) + 1), key=lambda wave: len(batches[wave - 1])):
        count = counted(size, "site")
        texts.append(f"Waves {first}-{rest[-1]}: {count} each." if rest else f"Wave {first}: {count}.")
    if any(len(_waves.one_at_a_time(sites)) > 1 for sites in batches):
        texts.append("Hosts with no site are disrupted one at a time, unless you set coresplit_wave_sizes.")
    return wrapped(" ".join(texts))


def turn_lines(wave: int, last: int, names: Sequence[str], states: Iterable[str]) -> list[str]:
    ended = ", ".join(f"{number} {state}" for state, number in Counter(states).items())
    text = f"{counted(len(names), 'host')} ({some(names)})." + (f" So far: {ended}." if ended else "")
    return wrapped(text, f"Wave {wave} of {last}: ")


@contextlib.contextmanager
def ticking(show: Callable[[Sequence[str]], None], doing: str) -> Iterator[None]:
    """Say now and then that the block is still at work. Ansible is silent until a task ends."""
    start, ended = time.monotonic(), threading.Event()

    def tick() -> None:
        while not ended.wait(TICK_SECONDS):
            minutes, seconds = divmod(round(time.monotonic() - start), 60)
            show(wrapped(f"{doing} ({minutes}:{seconds:02} so far)", margin="  "))

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()

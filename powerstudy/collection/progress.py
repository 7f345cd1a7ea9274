"""How far a collection has come, and how long it will still take."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

# Typical seconds for one case on an H100. Only their ratios matter.
_COST_S = {
    "compiling": 0.04,
    "measuring": 0.42,
    "listing launches": 0.03,
    "counting": 0.42,
    "simulating": 0.03,
}


@dataclass(frozen=True)
class Status:
    stage: str
    done: int
    total: int
    share: float
    remaining_s: float


class Progress:
    def __init__(self, totals: Mapping[str, int], show: Callable[[Status], None]) -> None:
        self._totals, self._show = totals, show
        self._done = dict.fromkeys(totals, 0.0)
        self._started_s = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, stage: str, cases: float = 1) -> None:
        with self._lock:
            self._done[stage] += cases
            done_s, total_s = (
                sum(count * _COST_S[name] for name, count in counts.items())
                for counts in (self._done, self._totals)
            )
            # The typical pace counts as twenty seconds of evidence, which steadies the first estimates.
            pace = (time.monotonic() - self._started_s + 20) / (done_s + 20)
            share = done_s / total_s if total_s else 1.0
            remaining_s = max(total_s - done_s, 0) * pace
            # The simulator works beside the profilers, whose stages are shown while they last.
            if stage == "simulating":
                stage = next(filter(self._is_unfinished, ("listing launches", "counting")), stage)
            self._show(Status(stage, round(self._done[stage]), self._totals[stage], share, remaining_s))

    def _is_unfinished(self, stage: str) -> bool:
        return round(self._done[stage]) < self._totals[stage]

"""Takes the counters of a batch of cases from ncu's runs, and checks that they cover exactly one call."""

from collections.abc import Callable, Sequence
from typing import Any

from powerstudy.collection.hosts import StationHandle
from powerstudy.collection.ledger import Ledger
from powerstudy.collection.worker import Failure
from powerstudy.profiler.counters import RUN_COUNT

# ncu prints only when it ends, so this much is lost to a kill.
BATCH_CASES = 320

Launches = list[dict[str, Any]]


class Batch:
    def __init__(self, station: StationHandle, ledger: Ledger, names: Sequence[str]) -> None:
        self._station, self._ledger, self._names = station, ledger, names
        self._reasons: dict[str, str] = {}
        # By run: a key for each of its processes. A case that crashes one starts another.
        self._printouts: list[list[str]] = [[] for _ in range(RUN_COUNT)]

    def count(self, more: bool, advance: Callable[[float], None]) -> None:
        station, ledger = self._station, self._ledger
        for run, printouts in enumerate(self._printouts):
            station("start_ncu", run)
            if more or run + 1 < RUN_COUNT:
                station("start_ncu", (run + 1) % RUN_COUNT)
            running = True
            for number, name in enumerate(self._names):
                if name not in self._reasons:
                    failure: Failure | None = station(
                        "count", run, ledger.ticket(name), number, ledger.rows[name]["launch_count"]
                    )
                    running = not (failure and failure.worker_lost)
                    if failure:
                        self._reasons[name] = f"under ncu, {failure.reason}"
                    if not running:
                        printouts.append(station("end_ncu", run))
                advance(1 / RUN_COUNT)
            if running:
                printouts.append(station("end_ncu", run))

    def save(self) -> dict[str, str]:
        """Gives the reason for each case that got no counters."""
        reasons = self._reasons
        merged: dict[str, Launches] = {}
        for run, printouts in enumerate(self._printouts):
            counted: dict[int, Launches] = {}
            for key in printouts:
                counted |= self._station("read_ncu", run, key)
            for number, name in enumerate(self._names):
                launches, expected = counted.get(number, []), int(self._ledger.rows[name]["launch_count"])
                if len(launches) != expected:
                    reasons.setdefault(
                        name, f"ncu saw {len(launches)} kernels, and torch.profiler {expected}"
                    )
                elif name not in reasons:
                    # The first run's time wins: it is the one with warm caches.
                    earlier = merged.get(name, launches)
                    merged[name] = [
                        {**later, **first} for first, later in zip(earlier, launches, strict=True)
                    ]
        self._ledger.save_counters(
            {name: launches for name, launches in merged.items() if name not in reasons}
        )
        return reasons

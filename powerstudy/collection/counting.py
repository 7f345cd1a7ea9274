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


def count_batch(
    station: StationHandle, ledger: Ledger, names: Sequence[str], more: bool, advance: Callable[[float], None]
) -> dict[str, str]:
    """Save the cases' counters, and give the reason for each case that got none."""
    reasons: dict[str, str] = {}
    merged: dict[str, Launches] = {}
    for run in range(RUN_COUNT):
        station("start_ncu", run)
        if more or run + 1 < RUN_COUNT:
            station("start_ncu", (run + 1) % RUN_COUNT)
        counted: dict[int, Launches] = {}
        running = True
        for number, name in enumerate(names):
            if name not in reasons:
                failure: Failure | None = station(
                    "count", run, ledger.ticket(name), number, ledger.rows[name]["launch_count"]
                )
                running = not (failure and failure.worker_lost)
                if failure:
                    reasons[name] = f"under ncu, {failure.reason}"
                if not running:
                    counted |= station("finish_ncu", run)
            advance(1 / RUN_COUNT)
        if running:
            counted |= station("finish_ncu", run)

        for number, name in enumerate(names):
            launches, expected = counted.get(number, []), int(ledger.rows[name]["launch_count"])
            if len(launches) != expected:
                reasons.setdefault(name, f"ncu saw {len(launches)} kernels, and torch.profiler {expected}")
            elif name not in reasons:
                # The first run's time wins: it is the one with warm caches.
                earlier = merged.get(name, launches)
                merged[name] = [{**later, **first} for first, later in zip(earlier, launches, strict=True)]
    ledger.save_counters({name: launches for name, launches in merged.items() if name not in reasons})
    return reasons

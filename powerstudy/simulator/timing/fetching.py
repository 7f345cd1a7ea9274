"""How instructions reach a scheduler."""

from typing import Any

from powerstudy.simulator.timing.state import LINE_INSTRUCTIONS, Sm, compiled

# How many instructions the fetching runs ahead of the first warp.
_PREFETCHED = 64
# In a scheduler's own cache. Loops of up to this many lines show no cost for their jumps.
_CACHED_LINES = 32


@compiled
def fetch_first_time(sm: Sm, warp: Any, now: float) -> None:
    if not sm.fetched[warp.pc]:
        totals, pace = sm.scalars[0], sm.constants[0].fetch_cycles
        sm.fetched[warp.pc], totals.fetcher = True, max(totals.fetcher, now - _PREFETCHED * pace) + pace
        warp.stalled = max(warp.stalled, totals.fetcher)


@compiled
def fetch_next(sm: Sm, scheduler: int, warp: Any, jumped: bool) -> None:
    """For a warp that has just moved on. A scheduler serves one miss at a time."""
    cache, line = sm.code_caches[scheduler], warp.pc // LINE_INSTRUCTIONS
    if cache.fills - sm.code_stamps[scheduler, line] > _CACHED_LINES:
        sm.code_stamps[scheduler, line] = cache.fills
        cache.fills += 1
        if jumped:
            cache.free = max(cache.free, warp.stalled) + sm.constants[0].jump_miss_cycles
        warp.stalled = max(warp.stalled, cache.free)
        warp.ready = max(warp.ready, warp.stalled)

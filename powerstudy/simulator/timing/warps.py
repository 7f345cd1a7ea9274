"""A warp in the SM model: where it is in its trace, and what it waits for."""

from typing import Any

from powerstudy.simulator.sass import NO_SCOREBOARD
from powerstudy.simulator.timing import code as op
from powerstudy.simulator.timing.state import BARRIER, DEPENDENCY, DONE, HISTORY, NEVER, RUNNING, Sm, compiled


@compiled
def begin(sm: Sm, warp: Any, trace: int, start: float) -> None:
    warp.trace, warp.at = trace, RUNNING
    warp.event, warp.pc, warp.end = sm.paths.starts[trace] - 1, -1, 0
    warp.phase = sm.paths.phase_starts[trace * sm.costs.shape[1] + warp.rank]
    warp.issued, warp.stalled, warp.copied, warp.written = start - 1, start, 0.0, 0.0
    warp.scoreboards[:], warp.counts[:] = 0.0, 0
    advance(sm, warp)


@compiled
def advance(sm: Sm, warp: Any) -> None:
    """Moves to the warp's next instruction, and works out when its operands are ready."""
    warp.pc += 1
    if warp.pc == warp.end:
        last = sm.paths.starts[warp.trace + 1]
        warp.event += 1
        while warp.event < last and not sm.paths.warps[warp.event] >> warp.rank & 1:
            warp.event += 1
        if warp.event == last:
            warp.ready, warp.at = NEVER, DONE
            return
        segment = sm.paths.segments[warp.event]
        warp.stalled += sm.constants[0].branch_cycles * (sm.segment_starts[segment] != warp.pc)
        warp.pc, warp.end = sm.segment_starts[segment], sm.segment_starts[segment + 1]
    row = sm.table[warp.pc]
    warp.ready, warp.reason = warp.stalled, DEPENDENCY
    awaited, scoreboard = row[op.AWAITS], 0
    while awaited:
        if awaited & 1:
            _wait(warp, scoreboard, warp.scoreboards[scoreboard])
        awaited, scoreboard = awaited >> 1, scoreboard + 1
    if row[op.KIND] == op.DRAIN and row[op.SECOND] < min(warp.counts[row[op.FIRST]], HISTORY):
        newest_needed = warp.counts[row[op.FIRST]] - 1 - row[op.SECOND]
        _wait(warp, row[op.FIRST], warp.history[row[op.FIRST], newest_needed % HISTORY])


@compiled
def _wait(warp: Any, scoreboard: int, time: float) -> None:
    if time > warp.ready:
        warp.ready, warp.reason = time, warp.causes[scoreboard]


@compiled
def post(warp: Any, scoreboard: int, time: float, cause: int, remembers: bool) -> None:
    """Notes that a scoreboard stays set until that time."""
    if scoreboard == NO_SCOREBOARD:
        return
    if time > warp.scoreboards[scoreboard]:
        warp.scoreboards[scoreboard], warp.causes[scoreboard] = time, cause
    if remembers:
        warp.history[scoreboard, warp.counts[scoreboard] % HISTORY] = warp.scoreboards[scoreboard]
        warp.counts[scoreboard] += 1


@compiled
def wake(sm: Sm, slot: int, place: int, time: float) -> None:
    """Frees the block's warps that wait at that place."""
    per_block = sm.costs.shape[1]
    for number in range(slot * per_block, (slot + 1) * per_block):
        warp = sm.warps[number]
        if warp.at == place:
            warp.at, warp.ready = RUNNING, max(warp.stalled, time)
            warp.reason = BARRIER if time >= warp.stalled else warp.reason
    sm.soonest[:] = 0.0

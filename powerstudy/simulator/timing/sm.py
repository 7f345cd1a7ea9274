"""Replays warps through one SM. An instruction's control bits give its stall and what it awaits."""

from typing import Any

import numba

from powerstudy.simulator.arrays import Array
from powerstudy.simulator.timing import code as op
from powerstudy.simulator.timing.code import SCHEDULERS
from powerstudy.simulator.timing.effects import perform
from powerstudy.simulator.timing.fetching import fetch_first_time, fetch_next
from powerstudy.simulator.timing.state import (
    BARRIERS,
    BUSY_MEMORY,
    BUSY_PIPE,
    DONE,
    FORCED,
    NEVER,
    NOT_SELECTED,
    OPTIONS,
    PHASE,
    RUNNING,
    Sm,
    compiled,
)
from powerstudy.simulator.timing.warps import advance, begin, wake

# What may queue at L1 (in cycles) and at a tensor core (in wgmma) before a warp must wait to add more.
_L1_QUEUE_CYCLES, _TENSOR_QUEUE = 200.0, 3.0


@numba.njit(cache=True, **OPTIONS)
def replay(sm: Sm, most: int) -> None:
    """Runs the SM's blocks, for at most that many instructions."""
    totals, now = sm.scalars[0], 0.0
    for slot in range(len(sm.slots)):
        _start_block(sm, slot, now)
    while totals.issued < most:
        scheduler = _first(sm)
        earliest = sm.soonest[scheduler]
        number, when = _choose(sm, scheduler)
        sm.soonest[scheduler] = when
        if earliest >= NEVER and number < 0 and not _unblock(sm, now):
            break
        if number >= 0 and (when <= earliest or when <= sm.soonest[_first(sm)]):
            now = when
            _issue(sm, scheduler, number, now)
            if totals.issued == most // 2:
                totals.halfway_cycles = now
    for number in range(len(sm.warps)):
        warp = sm.warps[number]
        totals.warp_cycles += max(now - sm.slots[warp.slot].started, 0.0) * (warp.at != DONE)
    totals.cycles = max(now, totals.settled)


@compiled
def _first(sm: Sm) -> int:
    first, time = 0, sm.soonest[0]
    for other in range(1, SCHEDULERS):
        first, time = other if sm.soonest[other] < time else first, min(sm.soonest[other], time)
    return first


@compiled
def _choose(sm: Sm, scheduler: int) -> tuple[int, float]:
    """The warp that can issue soonest, and when. The one that issued last comes first, then the oldest."""
    queue, best, best_time = sm.queues[scheduler], -1, NEVER
    free, clock = sm.free[scheduler], sm.clock[scheduler]
    for number in queue:
        if number < 0 or sm.warps[number].ready >= best_time:
            continue
        warp = sm.warps[number]
        row = sm.table[warp.pc]
        usable = min(free[row[op.UNIT]], free[row[op.SPARE_UNIT]])
        if row[op.UNIT] == op.LSU:
            usable = max(usable, sm.scalars[0].l1 - _L1_QUEUE_CYCLES)
        elif row[op.KIND] == op.GROUP_PRODUCT:
            usable -= _TENSOR_QUEUE * sm.cycles[warp.pc, 0]
        when = max(warp.ready, usable)
        if when <= clock:
            return number, clock
        if when < best_time:
            best, best_time = number, when
    return best, best_time


@compiled
def _issue(sm: Sm, scheduler: int, number: int, now: float) -> None:
    warp = sm.warps[number]
    pc, totals, free = warp.pc, sm.scalars[0], sm.free[scheduler]
    row = sm.table[pc]
    if row[op.KIND] == op.AWAIT_PHASE and warp.at == RUNNING:
        phase = sm.paths.phases[warp.phase]
        if phase >= 0 and sm.missing[warp.slot, phase] > 0:
            warp.stalled, warp.ready, warp.at = now, NEVER, PHASE
            return
    unit = row[op.UNIT]
    sm.stalls[warp.reason] += max(warp.ready - warp.issued - 1, 0.0)
    reason = BUSY_MEMORY if unit == op.LSU else BUSY_PIPE if free[unit] >= now else NOT_SELECTED
    sm.stalls[reason] += max(now - max(warp.ready, warp.issued + 1), 0.0)
    if free[unit] > now:
        unit = row[op.SPARE_UNIT]
    free[unit] = max(free[unit], now) + sm.cycles[pc, 0]
    banks = sm.banks[scheduler]
    # Operands are kept for reuse only until another warp issues.
    reads = op.EVEN_READS if sm.queues[scheduler, 0] == number else op.ALL_EVEN_READS
    banks[0], banks[1] = max(banks[0], now) + row[reads], max(banks[1], now) + row[reads + 1]
    lag = sm.constants[0].bank_lag_cycles
    sm.clock[scheduler] = sm.soonest[scheduler] = max(now + 1, banks[0] - lag, banks[1] - lag)
    sm.queues[scheduler, 0] = number
    totals.issued += 1
    warp.issued, warp.stalled, warp.at = now, now + row[op.STALL], RUNNING
    fetch_first_time(sm, warp, now)
    perform(sm, warp, now, free[unit])
    advance(sm, warp)
    if warp.at != DONE:
        fetch_next(sm, scheduler, warp, warp.pc != pc + 1)
    if warp.at == DONE or row[op.KIND] == op.BARRIER:
        _stop(sm, warp, pc, now)


@compiled
def _stop(sm: Sm, warp: Any, pc: int, now: float) -> None:
    """The warp has ended or reached a barrier. Either may let others go on."""
    slot, c = sm.slots[warp.slot], sm.constants[0]
    if warp.at == DONE:
        slot.alive -= 1
        drained = now + c.store_retirement_share * max(warp.written - now, 0.0)
        slot.retired = max(slot.retired, drained)
        sm.scalars[0].warp_cycles += drained - slot.started
    else:
        warp.at, warp.stalled, warp.ready = sm.table[pc, op.FIRST], warp.ready, NEVER
        slot.arrived[warp.at] += 1
        now = sm.scalars[0].barriers = max(sm.scalars[0].barriers, now) + c.barrier_warp_cycles
        slot.needed[warp.at] = sm.table[pc, op.SECOND]
    for barrier in range(BARRIERS):
        if slot.arrived[barrier] and slot.arrived[barrier] >= (slot.needed[barrier] or slot.alive):
            wake(sm, warp.slot, barrier, now + c.barrier_cycles)
            slot.arrived[barrier] = 0
    if slot.alive == 0:
        slot.retired += c.block_turnaround_cycles
        _start_block(sm, warp.slot, now)


@compiled
def _start_block(sm: Sm, number: int, now: float) -> None:
    totals, c, slot, per_block = sm.scalars[0], sm.constants[0], sm.slots[number], sm.costs.shape[1]
    if totals.begun == len(sm.blocks):
        return
    slot.ordinal, slot.alive, slot.started = totals.begun, per_block, max(totals.launcher, slot.retired)
    sm.block_starts[totals.begun, 0], sm.block_starts[totals.begun, 1] = now, totals.issued
    totals.launcher = slot.started + max(c.block_interval_cycles, per_block * c.warp_interval_cycles)
    for phase in range(sm.missing.shape[1]):
        sm.missing[number, phase], sm.landed[number, phase] = (
            sm.paths.contributions[sm.blocks[totals.begun], phase],
            0.0,
        )
    for warp in range(number * per_block, (number + 1) * per_block):
        begin(sm, sm.warps[warp], sm.blocks[totals.begun], slot.started)
        _make_youngest(sm.queues[warp % SCHEDULERS], warp)
    totals.begun += 1
    sm.soonest[:] = 0.0


@compiled
def _make_youngest(queue: Array, number: int) -> None:
    found = False
    for place in range(1, len(queue) - 1):
        found |= queue[place] == number
        queue[place] = queue[place + found]
    queue[0], queue[-1] = -1 if queue[0] == number else queue[0], number


@compiled
def _unblock(sm: Sm, now: float) -> bool:
    """A warp whose halves reach a barrier apart counts twice here, which can leave others waiting."""
    stuck = False
    for number in range(len(sm.warps)):
        warp = sm.warps[number]
        if warp.at >= PHASE:
            sm.slots[warp.slot].arrived[:] = 0
            warp.at, warp.ready, stuck = FORCED, max(warp.stalled, now), True
    sm.soonest[:] = 0.0
    return stuck

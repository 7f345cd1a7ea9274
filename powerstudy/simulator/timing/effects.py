"""What an issued instruction sets in motion, and when its results arrive."""

from typing import Any

from powerstudy.simulator.timing import code as op
from powerstudy.simulator.timing.memory_path import (
    L1_CYCLES,
    SHARED_MISS_SHARE,
    access_global,
    behind_leader,
    through_l1,
)
from powerstudy.simulator.timing.state import DEPENDENCY, GLOBAL, PHASE, SHARED, TENSOR, Sm, compiled
from powerstudy.simulator.timing.warps import post, wake


@compiled
def perform(sm: Sm, warp: Any, now: float, pipe_free: float) -> None:
    row, c = sm.table[warp.pc], sm.constants[0]
    kind, done, read, cause = row[op.KIND], now + sm.cycles[warp.pc, 1], pipe_free + 2, DEPENDENCY
    if kind == op.PLAIN:
        pass
    elif kind == op.SHUFFLE:
        read = through_l1(sm, now, c.shuffle_pass_cycles)
        done, cause = read + c.shuffle_latency_cycles, SHARED
    elif kind == op.SHARED:
        read = through_l1(sm, now, sm.costs[warp.trace, warp.rank, row[op.ROW], L1_CYCLES])
        done, cause = read + c.shared_latency_cycles, SHARED
    elif kind == op.GROUP_PRODUCT:
        operands = through_l1(sm, now, row[op.FIRST] * c.shared_pass_cycles)
        done, cause = max(operands, pipe_free) + sm.cycles[warp.pc, 1], TENSOR
    elif kind == op.COMMIT:
        done, cause = max(done, warp.copied), GLOBAL
    elif kind == op.FENCE:
        warp.stalled = max(warp.written, now + c.l2_latency_cycles)
    elif kind == op.BLOCK_FENCE:
        warp.stalled = max(warp.stalled, sm.scalars[0].l1) + c.block_fence_cycles
    elif kind == op.ARRIVE:
        _contribute(sm, warp, now, done)
    elif kind == op.AWAIT_PHASE:
        phase = sm.paths.phases[warp.phase]
        if phase >= 0:
            warp.stalled = max(warp.stalled, sm.landed[warp.slot, phase])
        warp.phase += 1
    elif kind == op.BARRIER:
        through_l1(sm, now, c.barrier_pass_cycles)
    elif kind != op.DRAIN:
        done, read = _access(sm, warp, now)
        cause = GLOBAL
    post(warp, row[op.READS], read, SHARED if row[op.UNIT] == op.LSU else DEPENDENCY, False)
    post(warp, row[op.WRITES], done, cause, True)


@compiled
def _access(sm: Sm, warp: Any, now: float) -> tuple[float, float]:
    """When the access's result is in a register, and when its operands have been read."""
    kind, row = sm.table[warp.pc, op.KIND], sm.table[warp.pc, op.ROW]
    costs = sm.costs[warp.trace, warp.rank]
    if kind == op.COPY:
        # Its first access is the one of shared memory.
        through_l1(sm, now, costs[row, L1_CYCLES])
    done = access_global(sm, warp, now, kind, row + (kind == op.COPY))
    if costs[row, SHARED_MISS_SHARE] > 0:
        done = max(done, behind_leader(sm, warp, now, row, costs[row, SHARED_MISS_SHARE]))
    read = now + 4 if kind in (op.BULK_LOAD, op.BULK_STORE) else sm.scalars[0].l1 + 2
    if kind == op.COPY:
        warp.copied = max(warp.copied, done)
    elif kind == op.BULK_STORE:
        warp.copied = max(warp.copied, done - sm.constants[0].l2_latency_cycles)
    elif kind == op.BULK_LOAD:
        _contribute(sm, warp, now, done)
    elif kind != op.LOAD:
        warp.written = max(warp.written, done)
    return done if kind in (op.LOAD, op.ATOMIC) else read, read


@compiled
def _contribute(sm: Sm, warp: Any, now: float, done: float) -> None:
    """Counts an arrival or a copy towards a phase of a barrier in shared memory."""
    phase = sm.paths.phases[warp.phase]
    warp.phase += 1
    if phase >= 0:
        sm.missing[warp.slot, phase] -= 1
        sm.landed[warp.slot, phase] = max(sm.landed[warp.slot, phase], done)
        if sm.missing[warp.slot, phase] == 0:
            wake(sm, warp.slot, PHASE, now)

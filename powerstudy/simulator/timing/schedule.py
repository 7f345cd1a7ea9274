"""Which blocks the busiest SM gets."""

import heapq
from dataclasses import dataclass

import numba
import numpy as np

from powerstudy.simulator.arrays import GOLDEN_STEP, I64, Array
from powerstudy.simulator.tracing.sampling import Sample

# With more blocks than this an SM's are a fair draw from the grid, and the rest are like them.
_MOST_LISTED = 512


@dataclass(frozen=True, eq=False)
class Schedule:
    # The trace of each of its first blocks.
    blocks: Array
    # The warp instructions of all its blocks, and of the whole grid.
    instructions: float
    total_instructions: float
    block_count: int
    resident: int
    busy_sms: int


def schedule(sample: Sample, lengths: Array, block_count: int, sm_count: int, resident: int) -> Schedule:
    total, per_sm = float(sample.weights @ lengths), -(-block_count // sm_count)
    if len(sample.templates) == block_count:
        owners = _deal(lengths[sample.templates], sm_count, resident)
        busiest = np.bincount(owners, lengths[sample.templates]).argmax()
        blocks = sample.templates[owners == busiest]
        instructions, per_sm = float(lengths[blocks].sum()), len(blocks)
    else:
        spread = np.arange(min(per_sm, _MOST_LISTED)) * GOLDEN_STEP % 1
        blocks = np.searchsorted(sample.weights.cumsum(), spread * sample.weights.sum())
        instructions = total * per_sm / block_count
    return Schedule(
        blocks.astype(I64), instructions, total, per_sm, min(resident, per_sm), min(sm_count, block_count)
    )


@numba.njit(cache=True)
def _deal(lengths: Array, sm_count: int, resident: int) -> Array:
    """The first wave goes round the SMs. Each later block goes to the SM with the least work so far."""
    owners, loads = np.arange(len(lengths)) % sm_count, np.zeros(sm_count)
    first_wave = min(sm_count * resident, len(lengths))
    for block in range(first_wave):
        loads[owners[block]] += lengths[block]
    heap = [(loads[sm], sm) for sm in range(sm_count)]
    heapq.heapify(heap)
    for block in range(first_wave, len(lengths)):
        load, owners[block] = heap[0]
        heapq.heapreplace(heap, (load + lengths[block], owners[block]))
    return owners

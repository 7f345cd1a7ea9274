"""L1, for the sampled blocks as if they shared SMs."""

from typing import NamedTuple

import numba
import numpy as np

from powerstudy.simulator.arrays import I32, I64, Array
from powerstudy.simulator.program import Program
from powerstudy.simulator.tracing.coalescing import SECTOR_BYTES, SECTORS_PER_LINE
from powerstudy.simulator.tracing.recorder import BlockTrace
from powerstudy.simulator.tracing.spills import FIRST_SPILL_SECTOR

# What a block asks for before the next has its turn.
_TURN_SECTORS = 512
# ncu's hits on an H100 are those of an ideal cache of about this share of the size.
_USEFUL_SHARE = 0.75
# Warps come back to their spills out of step, so ncu's misses grow evenly between these multiples of that.
_SPILLS_FIT, _SPILLS_LOST = 0.8, 4.0


class L1Misses(NamedTuple):
    """For each trace's sectors."""

    # The share of the time that they go on to L2.
    shares: list[Array]
    # Whether they wait for L2: for their own request, or for another warp's.
    waits: list[Array]
    # Whether a block that started with theirs brought them, at the same turn.
    follows: list[Array]


def l1_misses(
    program: Program, traces: list[BlockTrace], capacity_bytes: int, resident: int, blocks_per_sm: int
) -> L1Misses:
    allocates = np.array([access.uses_l1 for _, access in program.accesses], bool)
    hits = allocates & np.array([access.direction == "load" for _, access in program.accesses], bool)
    if not hits.any():
        ones = [np.ones(len(trace.sectors), np.float32) for trace in traces]
        return L1Misses(ones, ones, [np.zeros(len(each), bool) for each in ones])
    lines = _USEFUL_SHARE * capacity_bytes / (SECTORS_PER_LINE * SECTOR_BYTES)
    # Neighbours in the grid go to different SMs.
    order = np.argsort([trace.block for trace in traces])
    sm_count = -(-len(traces) // blocks_per_sm)
    by_trace: dict[int, tuple[Array, ...]] = {}
    for members in (order[sm::sm_count] for sm in range(sm_count)):
        ends = np.cumsum([len(traces[member].sectors) for member in members])
        sectors = np.concatenate([traces[member].sectors for member in members])
        rows = np.concatenate([traces[member].sector_rows for member in members])
        turns = np.concatenate([traces[member].sector_turns for member in members])
        together = min(resident, blocks_per_sm)
        # The blocks that were not sampled take their part of the cache.
        capacity = lines * min(len(members) / together, 1)
        missed, waits, follows, sharers = _replay(
            sectors, turns, allocates[rows], hits[rows], ends, together, capacity
        )
        # What most blocks read, sampled or not, the SM fetches once if it fits, and else once for each wave.
        # Each reader takes a part, since the traces stand for unequal numbers of blocks.
        in_common = np.unique(sectors[sharers > max(min(len(members), together) // 2, 1)])
        if len(np.unique(in_common // SECTORS_PER_LINE)) <= lines:
            most = sharers > max(len(members) // 2, 1)
            missed[most] = min(len(members) / blocks_per_sm, 1) / sharers[most]
        else:
            missed[(sharers > 0) & np.isin(sectors, in_common)] = 1 / together
        parts = zip(*(np.split(each, ends[:-1]) for each in (missed, waits, follows)), strict=True)
        by_trace |= dict(zip(members.tolist(), parts, strict=True))
    return L1Misses(*map(list, zip(*(by_trace[position] for position in range(len(traces))), strict=True)))


@numba.njit(cache=True)
def _replay(
    sectors: Array,
    turns: Array,
    allocates: Array,
    hits: Array,
    ends: Array,
    together: int,
    capacity: float,
) -> tuple[Array, Array, Array, Array]:
    """A line stays until `capacity` others have come in after its last use, however few sectors it holds.

    The last result has, for a block's first load of what one load brought, the number of blocks that read it.
    """
    missed, waits = np.ones(len(sectors), np.float32), np.ones(len(sectors), np.bool_)
    follows = np.zeros(len(sectors), np.bool_)
    size = 1 << int(np.log2(2 * np.count_nonzero(np.diff(sectors // SECTORS_PER_LINE)) + 4) + 1)
    # For each line: a request for it, and arrivals at its last use.
    holders, stamps = np.full(size, -1, I32), np.empty(size, I32)
    # For each of its sectors: the request that brought it, the blocks that used it, and the last of them.
    bringers = np.empty((size, SECTORS_PER_LINE), I32)
    # To spare memory, a later block's first request has `~bringer` in `users` until the count is known.
    users, last_users = np.zeros(len(sectors), I32), np.empty(len(sectors), I32)
    cursors, arrivals, lost = np.concatenate((np.zeros(1, I64), ends[:-1])), 0, 1.0
    for first in range(0, len(ends), together):
        running, wave_start = True, cursors[first]
        while running:
            running = False
            for block in range(first, min(first + together, len(ends))):
                start, cursors[block] = cursors[block], min(cursors[block] + _TURN_SECTORS, ends[block])
                running |= cursors[block] < ends[block]
                for request in range(start, cursors[block]):
                    if not allocates[request]:
                        continue
                    line, place = divmod(sectors[request], SECTORS_PER_LINE)
                    # Runs of 16 lines stay neighbours in the table, which spares the host's own cache.
                    slot = (((line >> 4) * 0x9E3779B1 >> 11 << 4) + (line & 15)) & size - 1
                    while holders[slot] >= 0 and sectors[holders[slot]] // SECTORS_PER_LINE != line:
                        slot = slot + 17 & size - 1
                    if holders[slot] < 0 or arrivals - stamps[slot] > capacity:
                        age = (arrivals - stamps[slot]) / capacity if holders[slot] >= 0 else np.inf
                        lost = min((age - _SPILLS_FIT) / (_SPILLS_LOST - _SPILLS_FIT), 1.0)
                        holders[slot], bringers[slot] = request, -1
                        arrivals += 1
                    stamps[slot], bringer = arrivals, bringers[slot, place]
                    if bringer < 0:
                        bringers[slot, place], users[request], last_users[request] = request, 1, block
                        if hits[request] and sectors[request] >= FIRST_SPILL_SECTOR:
                            missed[request] = lost
                    elif hits[request]:
                        if last_users[bringer] != block:
                            users[bringer], users[request] = users[bringer] + 1, ~bringer
                        last_users[bringer], missed[request] = block, 0
                        # The block's other warps come while the sector is still on its way.
                        in_step = turns[request] == turns[bringer]
                        waits[request] = in_step and users[bringer] == 1
                        follows[request] = in_step and users[bringer] > 1 and bringer >= wave_start
    for request, count in enumerate(users):
        source = ~count if count < 0 else request
        users[request] = users[source] * hits[source]
    return missed, waits, follows, users

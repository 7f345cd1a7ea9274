"""Builds the whole grid's requests to L2 from the sampled blocks', for one line in every so many.

Each block repeats the requests of the trace most like it, moved as `placement` says.
"""

from typing import NamedTuple

import numba
import numpy as np

from powerstudy.simulator.arrays import GOLDEN_STEP, I64, U16, Array
from powerstudy.simulator.caches.placement import FOLLOWS, SCATTERS, SPILLS, STAYS
from powerstudy.simulator.caches.streams import Moves, Requests, Streams
from powerstudy.simulator.memory import GAP_BYTES
from powerstudy.simulator.tracing.coalescing import SECTOR_BYTES, SECTORS_PER_LINE
from powerstudy.simulator.tracing.survey import UNKNOWN

_OTHER_BUFFER = GAP_BYTES // SECTOR_BYTES


class Sampled(NamedTuple):
    """Requests in the order in which L2 sees them."""

    sectors: Array
    rows: Array
    blocks: Array
    # How far into its block each comes, from 0 to 1.
    progress: Array


def spread_over_grid(requests: Requests, modulus: int, most: int) -> Sampled | None:
    """The requests for the lines that the modulus divides. None if they are too many."""
    period = modulus * SECTORS_PER_LINE
    residues = (requests.sectors % period).astype(U16)
    order = np.argsort(residues, kind="stable")
    order = order[np.argsort(requests.numbers[order], kind="stable")]
    starts = np.searchsorted(requests.numbers[order], np.arange(len(requests.streams.rows) + 1))
    sectors, streams, blocks, places = _spread(
        requests.sectors[order],
        residues[order],
        starts,
        requests.streams,
        requests.moves,
        requests.followed,
        period,
        most,
    )
    if len(sectors) == most:
        return None
    progress, (waves, ranks) = requests.progress[order[places]], np.divmod(blocks, requests.slots)
    order = np.argsort(waves + progress + (1 - in_step(waves)) * ranks / requests.slots, kind="stable")
    return Sampled(sectors[order], requests.streams.rows[streams[order]], blocks[order], progress[order])


def in_step(generations: Array) -> Array:
    """How well blocks that start together keep time. Each generation before them adds a random delay."""
    shares: Array = 1 / np.sqrt(1 + generations)
    return shares


@numba.njit(cache=True)
def _spread(
    sectors: Array,
    residues: Array,
    starts: Array,
    streams: Streams,
    moves: Moves,
    block_count: int,
    period: int,
    most: int,
) -> tuple[Array, Array, Array, Array]:
    """For each wanted request: its sector, stream and block, and the traced request that it repeats."""
    found, count = np.empty((4, most), I64), 0
    for block in range(block_count):
        repeat, like = divmod(block, len(moves.templates))
        # Neighbours have the same template, but their draws must not be neighbours.
        trace, lender = (
            moves.templates[like],
            moves.lenders[int(block * GOLDEN_STEP % 1 * len(moves.lenders))],
        )
        lender += len(moves.trace_blocks)
        own, lent = (
            streams.starts[trace + 1] - streams.starts[trace],
            streams.starts[lender + 1] - streams.starts[lender],
        )
        for number in range(own + lent):
            stream = streams.starts[trace] + number if number < own else streams.starts[lender] + number - own
            row, motion, first, end = (
                streams.rows[stream],
                streams.motions[stream],
                starts[stream],
                starts[stream + 1],
            )
            lowest, highest = streams.bounds[stream, 0], streams.bounds[stream, 1]
            here, there = moves.addresses[row, like], moves.trace_addresses[row, trace]
            origin, repeated = moves.repeat_addresses[row, 0], moves.repeat_addresses[row, repeat]
            if motion == STAYS:
                shift = 0
            elif motion == SPILLS:
                shift = moves.spill_starts[block % len(moves.spill_starts)]
            elif motion != FOLLOWS:
                # One draw for a block keeps together what its rows take from the same place.
                reach = SECTORS_PER_LINE << 2 * (motion + 1 - SCATTERS)
                draw = (block * 0.7548776662466927 % 1 * 2 - 1) * reach
                shift = round(draw / streams.granules[stream]) * streams.granules[stream]
            elif (
                moves.surveyed[row]
                and min(here, there) != UNKNOWN
                and (repeat == 0 or min(origin, repeated) != UNKNOWN)
            ):
                shift = (here + repeated - origin) // SECTOR_BYTES - there // SECTOR_BYTES
            else:
                shift = round(
                    _along(moves.slopes, row, block, moves.grid)
                    - _along(moves.slopes, row, moves.trace_blocks[trace], moves.grid)
                )
            # What would leave its buffer comes back in at the other end.
            size, turns = highest + 1 - lowest, 1
            if lowest == UNKNOWN or abs(shift) >= max(_OTHER_BUFFER, 2 * size):
                lowest, highest = 0, np.iinfo(I64).max
            elif streams.extents[stream, 0] + shift < lowest or streams.extents[stream, 1] + shift > highest:
                shift, turns = shift % size, 2
            for _ in range(turns):
                # The wanted residues are a line's four, and may wrap round.
                residue = -shift % period
                position = _bisect(residues, first, end, residue)
                for _ in range(end - first):
                    position = first if position == end else position
                    beyond = residues[position] - residue
                    if beyond + period * (beyond < 0) >= SECTORS_PER_LINE:
                        break
                    if lowest <= sectors[position] + shift <= highest and count < most:
                        found[0, count], found[1, count] = sectors[position] + shift, stream
                        found[2, count], found[3, count] = block, position
                        count += 1
                    position += 1
                shift -= size
        if count == most:
            break
    return found[0, :count], found[1, :count], found[2, :count], found[3, :count]


@numba.njit(cache=True, inline="always")
def _bisect(values: Array, first: int, end: int, wanted: int) -> int:
    """As `np.searchsorted` on a slice, whose making would take longer than the search."""
    while first < end:
        middle = (first + end) // 2
        first, end = (middle + 1, end) if values[middle] < wanted else (first, middle)
    return first


@numba.njit(cache=True, inline="always")
def _along(slopes: Array, row: int, block: int, grid: tuple[int, int, int]) -> float:
    line, x = divmod(block, grid[0])
    return float(slopes[row, 0] * x + slopes[row, 1] * (line % grid[1]) + slopes[row, 2] * (line // grid[1]))

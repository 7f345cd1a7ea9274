"""Builds the whole grid's requests to L2 from the sampled blocks', for one line in every so many.

Each block repeats the requests of the trace most like it, moved as `placement` says.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from powerstudy.simulator.arrays import F32, I64, U16, Array
from powerstudy.simulator.caches.placement import FOLLOWS, MOTIONS, SCATTERS, STAYS, place
from powerstudy.simulator.machine import Binding
from powerstudy.simulator.memory import GAP_BYTES
from powerstudy.simulator.tracing.coalescing import SECTOR_BYTES, SECTORS_PER_LINE
from powerstudy.simulator.tracing.sampling import Sample
from powerstudy.simulator.tracing.survey import UNKNOWN

# A large grid is followed until its blocks have asked for many times any L2, but between these numbers.
_FEWEST_BLOCKS, _MOST_BLOCKS, _ENOUGH_BYTES = 1 << 16, 1 << 20, 512 << 20
_LENDERS = 4096
_OTHER_BUFFER = GAP_BYTES // SECTOR_BYTES


class _Streams(NamedTuple):
    """A stream is the requests of one row of `Program.accesses` in one trace that move alike."""

    rows: Array
    motions: Array
    # Where those of each trace start that follow their block, and after all these, its others.
    starts: Array
    # Its lowest and highest sector, and those of its buffer. A stream through several has none.
    extents: Array
    bounds: Array
    # The sectors that it mostly takes together from a line.
    granules: Array


class _Moves(NamedTuple):
    templates: Array
    # Traces, each as often as its weight says.
    lenders: Array
    addresses: Array
    repeat_addresses: Array
    trace_addresses: Array
    trace_blocks: Array
    surveyed: Array
    slopes: Array
    grid: tuple[int, int, int]


class Sampled(NamedTuple):
    """Requests in the order in which L2 sees them."""

    sectors: Array
    rows: Array
    blocks: Array
    # How far into its block each comes, from 0 to 1.
    progress: Array


@dataclass(frozen=True, eq=False)
class Requests:
    """What a launch asks of L2."""

    # An entry for each request of each trace.
    sectors: Array
    numbers: Array
    progress: Array
    streams: _Streams
    moves: _Moves
    # Blocks: that the GPU runs at once, that are followed, and in all.
    slots: int
    followed: int
    block_count: int
    # The requests of the followed blocks.
    total: float

    def spread_over_grid(self, modulus: int, most: int) -> Sampled | None:
        """The requests for the lines that the modulus divides. None if they are too many."""
        period = modulus * SECTORS_PER_LINE
        residues = (self.sectors % period).astype(U16)
        order = np.argsort(residues, kind="stable")
        order = order[np.argsort(self.numbers[order], kind="stable")]
        starts = np.searchsorted(self.numbers[order], np.arange(len(self.streams.rows) + 1))
        sectors, streams, blocks, places = _spread(
            self.sectors[order],
            residues[order],
            starts,
            self.streams,
            self.moves,
            self.followed,
            period,
            most,
        )
        if len(sectors) == most:
            return None
        progress, (waves, ranks) = self.progress[order[places]], np.divmod(blocks, self.slots)
        order = np.argsort(waves + progress + (1 - in_step(waves)) * ranks / self.slots, kind="stable")
        return Sampled(sectors[order], self.streams.rows[streams[order]], blocks[order], progress[order])


def in_step(generations: Array) -> Array:
    """How well blocks that start together keep time. Each generation before them adds a random delay."""
    shares: Array = 1 / np.sqrt(1 + generations)
    return shares


def requests_of(
    binding: Binding, sample: Sample, misses: list[Array], indirect: Array, slots: int
) -> Requests:
    """`indirect` tells for each row whether its addresses depend on data."""
    row_count, traces, launch = len(indirect), sample.traces, binding.launch
    buffers = binding.memory.buffers
    spans = np.array([(each.address, each.address + each.size - 1) for each in buffers]) // SECTOR_BYTES
    firsts = np.full((len(traces), row_count), UNKNOWN, I64)
    for own, trace in zip(firsts, traces, strict=True):
        own[trace.sector_rows[::-1]] = trace.sectors[::-1]
    placement = place(sample, launch.grid, indirect, firsts, spans.reshape(-1, 2))

    kept = [np.flatnonzero(missed) for missed in misses]
    leaving = np.concatenate(misses) > 0
    sectors = placement.sectors[leaving]
    keys = np.concatenate(
        [traces[number].sector_rows[own] + np.int32(number * row_count) for number, own in enumerate(kept)]
    )
    motions = placement.motions[leaving]
    keys = (keys + (motions != FOLLOWS) * np.int32(len(traces) * row_count)) * MOTIONS + motions
    numbers, streams = _streams_of(sectors, keys, len(traces), row_count, spans.reshape(-1, 2))
    total = float(sample.weights @ [len(own) for own in kept])
    enough = launch.block_count * _ENOUGH_BYTES / max(total * SECTOR_BYTES, 1)
    known = len(sample.templates) * sample.repeat_addresses.shape[1]
    followed = min(launch.block_count, known, int(np.clip(enough, _FEWEST_BLOCKS, _MOST_BLOCKS)))
    return Requests(
        sectors,
        numbers,
        np.concatenate([own.astype(F32) / F32(len(every)) for own, every in zip(kept, misses, strict=True)]),
        streams,
        _Moves(
            sample.templates,
            np.searchsorted(
                sample.weights.cumsum(), (np.arange(_LENDERS) + 0.5) / _LENDERS * sample.weights.sum()
            ),
            np.ascontiguousarray(sample.addresses),
            np.ascontiguousarray(sample.repeat_addresses),
            np.ascontiguousarray(sample.trace_addresses),
            np.array([trace.block for trace in traces]),
            placement.surveyed,
            placement.slopes,
            launch.grid,
        ),
        slots,
        followed,
        launch.block_count,
        total * followed / launch.block_count,
    )


def _streams_of(
    sectors: Array, keys: Array, trace_count: int, row_count: int, spans: Array
) -> tuple[Array, _Streams]:
    """Each request's stream, and the streams."""
    counts = np.bincount(keys, minlength=1)
    used = np.flatnonzero(counts)
    numbers = ((counts > 0).cumsum() - 1).astype(np.min_scalar_type(len(used)))[keys]
    extents, lines = _extents(sectors, numbers.astype(I64), len(used))
    bounds = spans[np.searchsorted(spans[:, 0], extents[:, 0], "right") - 1]
    bounds[extents[:, 1] > bounds[:, 1]] = UNKNOWN
    granules = np.minimum(2 ** np.rint(np.log2(counts[used] / lines)), SECTORS_PER_LINE).astype(I64)
    starts = np.searchsorted(used, np.arange(2 * trace_count + 1) * row_count * MOTIONS)
    rows = used // MOTIONS % max(row_count, 1)
    return numbers, _Streams(rows, used % MOTIONS, starts, extents, bounds, granules)


@numba.njit(cache=True)
def _extents(sectors: Array, numbers: Array, count: int) -> tuple[Array, Array]:
    """Each stream's lowest and highest sector, and how often it turns to another line."""
    extents, lines, latest = np.empty((count, 2), I64), np.zeros(count), np.full(count, UNKNOWN, I64)
    extents[:, 0], extents[:, 1] = np.iinfo(I64).max, 0
    for request, stream in enumerate(numbers):
        sector = sectors[request]
        extents[stream, 0], extents[stream, 1] = (
            min(extents[stream, 0], sector),
            max(extents[stream, 1], sector),
        )
        lines[stream] += sector // SECTORS_PER_LINE != latest[stream]
        latest[stream] = sector // SECTORS_PER_LINE
    return extents, lines


@numba.njit(cache=True)
def _spread(
    sectors: Array,
    residues: Array,
    starts: Array,
    streams: _Streams,
    moves: _Moves,
    block_count: int,
    period: int,
    most: int,
) -> tuple[Array, Array, Array, Array]:
    """For each wanted request: its sector, stream and block, and the traced request that it repeats."""
    found, count = np.empty((4, most), I64), 0
    for block in range(block_count):
        repeat, like = divmod(block, len(moves.templates))
        # Neighbours have the same template, but their draws must not be neighbours.
        trace, lender = moves.templates[like], moves.lenders[int(block * 0.6180339887498949 % 1 * _LENDERS)]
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

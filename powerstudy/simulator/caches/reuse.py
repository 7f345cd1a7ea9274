"""Reuse distances in L2, for a call that is repeated back to back.

A request's distance is the room taken by the lines used since its own line last was. What a cache of any
size would miss follows from it, so no fitted constant is needed here.

Where L2 has two halves, a line is at home in one, and the other keeps a copy for its own SMs. So a line that
one block reads takes 1.5 places on average, and one that many read takes 2.
Written lines outlast the others, as if they took 1.75.
"""

from dataclasses import dataclass
from itertools import count

import numba
import numpy as np

from powerstudy.simulator.arrays import I32, I64, U64, Array
from powerstudy.simulator.caches.spreading import Sampled, in_step, spread_over_grid
from powerstudy.simulator.caches.streams import Requests
from powerstudy.simulator.targets import Target
from powerstudy.simulator.tracing.coalescing import SECTOR_BYTES, SECTORS_PER_BURST, SECTORS_PER_LINE

_BINS_PER_OCTAVE = 8
# The middle of each bin of the histograms.
DISTANCES_BYTES = 2 ** np.arange(10, 36, 1 / _BINS_PER_OCTAVE)

# A sample has this many lines, if that takes a number of requests in this range.
_SAMPLED_LINES, _FEWEST_REQUESTS, _MOST_REQUESTS = 3000, 16_000, 60_000
_LARGEST_MODULUS = 16_381
# Two blocks ask for a sector at the same time if they do so in the same one of this many parts of their runs.
_MOMENTS = 64


@dataclass(frozen=True, eq=False)
class Reuse:
    """Each histogram has the shares of a row of `Program.accesses`, by distance."""

    # Since the last use of the sector, and of either sector of its burst.
    uses: Array
    burst_uses: Array
    # For a write: the longest distance since the last one. If the line left in between, it went to DRAM.
    writes: Array
    # Since the SM's own half last got the sector from the other. Zero where it is at home.
    copy_uses: Array
    # By row: the share of its reads that join another SM's on their way, and so never reach L2.
    merged: Array
    working_set_bytes: float
    # The places that a line takes, on average.
    copies: float


def reuse_of(launches: list[Requests], writing: list[Array], target: Target, sm_count: int) -> list[Reuse]:
    """`writing` tells for each launch which of its rows write."""
    total = sum(launch.total for launch in launches)
    buffers = np.unique(np.concatenate([launch.streams.bounds for launch in launches]), axis=0)
    for_lines = np.diff(buffers).sum() / SECTORS_PER_LINE / _SAMPLED_LINES
    modulus = _prime_from(np.clip(for_lines, total / _MOST_REQUESTS, total / _FEWEST_REQUESTS))
    while (streams := _sample_sectors(launches, modulus)) is None:
        # A few lines take most of the requests, and one of them was drawn.
        modulus = _prime_from(modulus * 1.5 + 1)
    lines, places = np.divmod(np.concatenate([each.sectors for each in streams]), SECTORS_PER_LINE)
    writes = np.concatenate([flags[each.rows] for flags, each in zip(writing, streams, strict=True)])
    blocks = np.concatenate([each.blocks for each in streams])
    early = np.concatenate(
        [each.blocks < launch.slots for each, launch in zip(streams, launches, strict=True)]
    )
    # The first wave goes to the same SMs in every call, and later blocks to whichever is free.
    sides = np.stack([_draw(np.where(early, blocks % sm_count, blocks + (call << 32)), 2) for call in (1, 2)])
    distinct, numbers = np.unique(lines, return_inverse=True)
    away = (sides != _draw(distinct, 2)[numbers]) & target.has_split_l2
    doubled = away | (writes & (_draw(~distinct, 2)[numbers] == 0) & target.has_split_l2)
    distances, taken = _distances(numbers, places, writes, away, doubled)
    octaves = np.log2(
        np.maximum(distances * (modulus * SECTORS_PER_LINE * SECTOR_BYTES / DISTANCES_BYTES[0]), 1)
    )
    bins = np.minimum(np.rint(octaves * _BINS_PER_OCTAVE).astype(int), len(DISTANCES_BYTES) - 1)
    found = []
    by_launch = np.split(bins, np.cumsum([len(each.rows) for each in streams])[:-1], axis=1)
    for launch, stream, own, flags in zip(launches, streams, by_launch, writing, strict=True):
        uses, burst_uses, rewrites, copy_uses = (_histogram(stream.rows, each, len(flags)) for each in own)
        merged = _merged(stream, len(flags), sm_count, target.merging_sms) * ~flags
        working_set_bytes = _distinct_sectors(stream, launch) * modulus * SECTOR_BYTES
        copies = max(taken / max(len(distinct), 1), 1)
        found.append(Reuse(uses, burst_uses, rewrites, copy_uses, merged, working_set_bytes, copies))
    return found


def _sample_sectors(launches: list[Requests], modulus: int) -> list[Sampled] | None:
    streams = []
    for launch in launches:
        stream = spread_over_grid(launch, modulus, int(3 * launch.total / modulus) + _MOST_REQUESTS)
        if stream is None and modulus < _LARGEST_MODULUS:
            return None
        streams.append(stream or Sampled(*np.empty((4, 0), I64)))
    return streams


def _draw(keys: Array, choices: int) -> Array:
    """A choice for each key that follows no pattern of the keys."""
    mixed = keys.astype(U64) * U64(0x9E3779B97F4A7C15)
    drawn: Array = ((mixed ^ mixed >> U64(29)) * U64(0xBF58476D1CE4E5B9) >> U64(40)).astype(I64) % choices
    return drawn


def _merged(stream: Sampled, row_count: int, sm_count: int, merging_sms: int) -> Array:
    """Reads of one sector merge if they come at one time from one cluster of SMs."""
    if merging_sms == 1:
        return np.zeros(row_count)
    rounds, sms = np.divmod(stream.blocks, sm_count)
    clusters = _draw(np.arange(sm_count), max(sm_count // merging_sms, 1))[sms]
    moments = (rounds * _MOMENTS + (stream.progress * _MOMENTS).astype(I64)) * sm_count + clusters
    keys = stream.sectors + (moments * 0x9E3779B1 << 20)
    order = np.argsort(keys)
    joins = order[1:][(np.diff(keys[order]) == 0) & (np.diff(stream.blocks[order]) != 0)]
    merged = np.bincount(stream.rows[joins], in_step(rounds[joins]), row_count)
    shares: Array = merged / np.maximum(np.bincount(stream.rows, minlength=row_count), 1)
    return shares


def _distinct_sectors(stream: Sampled, launch: Requests) -> float:
    """Blocks that were not followed add new sectors at the pace of the later half of those that were."""
    firsts = stream.blocks[np.unique(stream.sectors, return_index=True)[1]]
    late = np.count_nonzero(firsts >= launch.followed / 2)
    return float(len(firsts) + 2 * late * (launch.block_count / launch.followed - 1))


def _prime_from(least: float) -> int:
    """No usual stride is a multiple of a prime from 7 up."""
    if least <= 1:
        return 1
    candidates = count(max(min(int(least), _LARGEST_MODULUS), 7))
    return next(n for n in candidates if all(n % divisor for divisor in range(2, int(n**0.5) + 1)))


def _histogram(rows: Array, bins: Array, row_count: int) -> Array:
    size = len(DISTANCES_BYTES)
    counts = (
        np.bincount(rows * size + bins, minlength=row_count * size)
        .reshape(row_count, size)
        .astype(np.float32)
    )
    # A row that no sampled line belongs to uses very few.
    counts[counts.sum(1) == 0, 0] = 1
    shares: Array = counts / counts.sum(1, keepdims=True)
    return shares


@numba.njit(cache=True)
def _distances(lines: Array, places: Array, writes: Array, away: Array, doubled: Array) -> tuple[Array, int]:
    """`Reuse`'s four distances, and the places taken, in lines.

    The requests run twice, and a Fenwick tree counts the latest uses. By call and request, `away` says that
    it comes from the half where its line is not at home, and `doubled` that it takes a place in both.
    """
    total, line_count = len(lines), lines.max() + 1 if len(lines) else 0
    # By line: the latest use of its home, and of its copy.
    tree, last = np.zeros(2 * total + 1, I32), np.zeros((line_count, 2), I64)
    # For a line's four sectors and two bursts: its longest distance since their last use, and last write.
    unused, unwritten = np.zeros((line_count, 6), I64), np.zeros((line_count, 4), I64)
    # A copy that neither call fetched was fetched in one before, and stays if all lines fit twice.
    uncopied = np.full((line_count, 4), 2 * line_count, I64)
    distances, taken = np.zeros((4, total), I64), 0
    for time in range(1, 2 * total + 1):
        call, request = divmod(time - 1, total)
        line, place, remote = lines[request], places[request], away[call, request]
        # Most requests follow one for the same line.
        distance = taken - _count_until(tree, last[line, 0]) if 0 < last[line, 0] < time - 1 else 0
        if remote:
            age = taken - _count_until(tree, last[line, 1]) if 0 < last[line, 1] < time - 1 else 0
            for part in range(SECTORS_PER_LINE):
                uncopied[line, part] = max(uncopied[line, part], age)
        for half in range(1 + doubled[call, request]):
            if last[line, half]:
                _add(tree, last[line, half], -1)
            else:
                taken += 1
            last[line, half] = time
        _add(tree, time, 1 + doubled[call, request])
        for part in range(6):
            unused[line, part] = max(unused[line, part], distance)
        for part in range(SECTORS_PER_LINE):
            unwritten[line, part] = max(unwritten[line, part], distance)
        burst = SECTORS_PER_LINE + place // SECTORS_PER_BURST
        distances[0, request], distances[1, request] = unused[line, place], unused[line, burst]
        distances[2, request], distances[3, request] = unwritten[line, place], uncopied[line, place] * remote
        unused[line, place] = unused[line, burst] = 0
        if writes[request]:
            unwritten[line, place] = 0
        if remote or writes[request]:
            # A write from the home side leaves the copy out of date.
            uncopied[line, place] = 0 if remote else 1 << 40
    return distances, taken


@numba.njit(cache=True)
def _add(tree: Array, node: int, amount: int) -> None:
    while node < len(tree):
        tree[node] += amount
        node += node & -node


@numba.njit(cache=True)
def _count_until(tree: Array, node: int) -> int:
    total = 0
    while node:
        total += tree[node]
        node &= node - 1
    return total

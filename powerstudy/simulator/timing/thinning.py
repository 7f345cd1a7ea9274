"""Shortens the traces' loops, so that a replay reaches the end of long blocks.

How a launch ends matters: schedulers favour old warps, so blocks finish one by one, and the last have few
others to hide their latencies.
"""

from typing import NamedTuple

import numba
import numpy as np

from powerstudy.simulator.arrays import I64, Array
from powerstudy.simulator.targets import WARP_SIZE
from powerstudy.simulator.timing.code import ROW, Code
from powerstudy.simulator.timing.memory_path import DRAM_CYCLES, L2_CYCLES, LINK_CYCLES
from powerstudy.simulator.timing.paths import Paths


class Work(NamedTuple):
    """What a replay runs."""

    paths: Paths
    costs: Array
    # Each trace's warp instructions.
    lengths: Array


def thinned(code: Code, work: Work, share: float, fewest_turns: int) -> Work:
    """With that share of each loop's turns, evenly spread."""
    paths, sizes = work.paths, np.diff(code.segment_starts)
    kept, lengths = _keep(paths, sizes, share, fewest_turns)
    segments = paths.segments[kept]
    before, after = (np.bincount(each, minlength=len(sizes)) for each in (paths.segments, segments))
    # Accesses outside the loops get cheaper in step, or memory would limit the short blocks and not the long.
    factors = np.repeat(before / np.maximum(after, 1), sizes) * lengths.sum() / work.lengths.sum()
    accesses, costs = np.flatnonzero(code.table[:, ROW] >= 0), work.costs.copy()
    owners = accesses[np.searchsorted(code.table[accesses, ROW], np.arange(costs.shape[2] - 1), "right") - 1]
    costs[:, :, :-1, [LINK_CYCLES, L2_CYCLES, DRAM_CYCLES]] *= factors[owners, None]
    starts = np.searchsorted(kept, paths.starts)
    return Work(paths._replace(segments=segments, warps=paths.warps[kept], starts=starts), costs, lengths)


@numba.njit(cache=True)
def _keep(paths: Paths, sizes: Array, share: float, fewest_turns: int) -> tuple[Array, Array]:
    kept, count, lengths = np.empty(len(paths.segments), I64), 0, np.zeros(len(paths.starts) - 1)
    for trace in range(len(lengths)):
        # Warps that run a segment apart are told by the lowest of them.
        turns, seen = np.zeros((len(sizes), WARP_SIZE), I64), np.zeros((len(sizes), WARP_SIZE), I64)
        for event in range(paths.starts[trace], paths.starts[trace + 1]):
            turns[paths.segments[event], _lowest(int(paths.warps[event]))] += 1
        for event in range(paths.starts[trace], paths.starts[trace + 1]):
            segment, warps = paths.segments[event], np.int64(paths.warps[event])
            lowest = _lowest(int(warps))
            total, turn = turns[segment, lowest], seen[segment, lowest]
            seen[segment, lowest] += 1
            wanted = min(max(round(share * total), fewest_turns), total)
            if turn * wanted % total < wanted:
                kept[count], count = event, count + 1
                while warps:
                    lengths[trace], warps = lengths[trace] + sizes[segment], warps & warps - 1
    return kept[:count], lengths


@numba.njit(cache=True, inline="always")
def _lowest(bits: int) -> int:
    position = 0
    while not bits >> position & 1:
        position += 1
    return position

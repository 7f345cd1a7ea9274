"""How long a launch's accesses occupy each part of the way to memory."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from powerstudy.simulator.arrays import Array
from powerstudy.simulator.caches.reuse import Reuse
from powerstudy.simulator.timing import memory_path as path
from powerstudy.simulator.timing.traffic import Traffic, crossing_shares, misses_of
from powerstudy.simulator.tracing.coalescing import SECTOR_BYTES, SECTORS_PER_BURST, SECTORS_PER_LINE


class PerSector(NamedTuple):
    """By row: the cycles that a sector past L1 takes of the SM's link, of L2 and of DRAM."""

    link: Array
    l2: Array
    dram: Array
    # How often it goes to DRAM.
    missing: Array


def cycles_per_sector(traffic: Traffic, reuse: Reuse, c: Mapping[str, float], clock_hz: float) -> PerSector:
    misses = misses_of(traffic, reuse, c)
    atomic, header = traffic.writes & traffic.reads, c["link_request_sectors"]
    link = SECTOR_BYTES / np.where(
        traffic.writes, c["sm_write_bytes_per_cycle"], c["sm_read_bytes_per_cycle"]
    )
    link *= np.where(atomic, 1, (1 + header * traffic.lines) / (1 + header / SECTORS_PER_LINE))
    l2 = SECTORS_PER_BURST * traffic.bursts * (1 - reuse.merged)
    # A request for a line that crosses takes a whole turn in the other half, however few sectors it wants.
    crossing = np.maximum(c["l2_crossing_share"], SECTORS_PER_BURST * traffic.lines)
    l2 += crossing * crossing_shares(traffic, reuse, misses, c) * ~traffic.writes
    l2 /= np.where(traffic.writes, c["l2_write_bytes_per_cycle"], c["l2_read_bytes_per_cycle"])
    updating = np.minimum(traffic.named_bytes, SECTOR_BYTES) / c["l2_atomic_bytes_per_cycle"]
    l2 = np.where(atomic, np.maximum(updating, 1 / c["l2_atomic_sectors_per_cycle"]), SECTOR_BYTES * l2)

    reads, writes = traffic.l2_sectors @ misses.read, traffic.l2_sectors @ misses.written
    slowdown = 1 + c["dram_turnaround_share"] * 4 * reads * writes / max(reads + writes, 1) ** 2
    seconds = np.maximum(
        SECTOR_BYTES
        * (misses.read / c["dram_read_bytes_per_s"] + misses.written / c["dram_write_bytes_per_s"])
        * slowdown,
        traffic.stray_pages * (misses.absent + misses.written) / c["dram_pages_per_s"],
    )
    return PerSector(link, l2, seconds * clock_hz, np.maximum(misses.absent, misses.written))


def pass_cycles(traffic: Traffic, constants: Mapping[str, float]) -> Array:
    return np.where(traffic.is_cached, constants["l1_pass_cycles"], constants["shared_pass_cycles"])


def costs_of(traffic: Traffic, per_sector: PerSector, constants: Mapping[str, float], share: float) -> Array:
    """The costs of one execution of each access, on an SM that gets that share of L2 and DRAM."""
    # An extra row of zeros serves the instructions without an access.
    costs = np.zeros((*traffic.passes.shape[:2], traffic.passes.shape[2] + 1, path.COSTS))
    own, leaving = costs[:, :, :-1], traffic.sectors * traffic.l2_shares
    own[..., path.L1_CYCLES] = traffic.passes * pass_cycles(traffic, constants)
    # A request is as slow as the slowest of its lines.
    lines = traffic.sectors * traffic.lines / np.maximum(traffic.requests, 1e-9)
    waiting = np.maximum(traffic.waiting_shares, traffic.l2_shares)
    own[..., path.L2_SHARE] = chance = np.minimum(traffic.requests, 1) * _any_of(lines, waiting)
    own[..., path.SHARED_MISS_SHARE] = np.minimum(traffic.requests, 1) * _any_of(
        lines, traffic.following_shares
    )
    own[..., path.DRAM_SHARE] = missing = _any_of(np.maximum(lines * waiting, 1), per_sector.missing)
    sectors = leaving / np.maximum(chance, 1e-9)
    own[..., path.LINK_CYCLES] = sectors * per_sector.link
    own[..., path.L2_CYCLES] = sectors * per_sector.l2 / share
    own[..., path.DRAM_CYCLES] = sectors * per_sector.dram / np.maximum(missing, 1e-9) / share
    # Another CPU's last bits would reorder the schedule.
    return costs.astype(np.float32).astype(np.float64)


def _any_of(count: Array, chance: Array) -> Array:
    found: Array = 1 - np.clip(1 - chance, 0, 1) ** count
    return found

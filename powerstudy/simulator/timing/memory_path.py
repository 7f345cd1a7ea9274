"""An SM's way to memory: L1's data path, the link to L2, and its shares of L2 and DRAM. Each is a queue."""

from typing import Any

import numpy as np

from powerstudy.simulator.arrays import Array
from powerstudy.simulator.timing.code import ATOMIC, BULK_LOAD, BULK_STORE, LOAD, STORE
from powerstudy.simulator.timing.state import Sm, compiled

# What one execution of an access costs, on average: the last axis of `costs`.
L1_CYCLES, L2_SHARE, LINK_CYCLES, L2_CYCLES, DRAM_SHARE, DRAM_CYCLES, SHARED_MISS_SHARE = range(7)
COSTS = 7

_LOAD_WINDOW_CYCLES = 2000.0


@compiled
def through_l1(sm: Sm, now: float, cycles: float) -> float:
    queues = sm.scalars[0]
    queues.l1 = max(queues.l1, now) + cycles
    return float(queues.l1)


@compiled
def behind_leader(sm: Sm, warp: Any, now: float, row: int, miss_share: float) -> float:
    """When data arrives that the SM's blocks all read. The first fetches it, and the others catch up."""
    leader, c = sm.leaders[row, warp.rank], sm.constants[0]
    position = warp.event - sm.paths.starts[warp.trace] + 1
    if position > leader.position:
        leader.position, leader.owed = position, leader.owed + miss_share
        if leader.owed >= 0.5:
            leader.arrival, leader.owed = now + c.l2_latency_cycles * (1 + c.latency_spread), leader.owed - 1
    return float(leader.arrival) if position == leader.position else 0.0


@compiled
def access_global(sm: Sm, now: float, kind: int, cost: Array) -> float:
    """When the access's data has arrived."""
    queues, c = sm.scalars[0], sm.constants[0]
    start = through_l1(sm, now, cost[L1_CYCLES])
    if kind in (BULK_LOAD, BULK_STORE):
        start = now + c.tma_latency_cycles
    # Steps of the golden ratio spread evenly, so that a few requests already miss at the right rate.
    chance = queues.draw = (queues.draw + 0.6180339887498949) % 1.0
    if chance >= cost[L2_SHARE]:
        return float(start + c.l1_latency_cycles * (cost[L1_CYCLES] > 0))
    stores, earliest = (
        kind in (STORE, BULK_STORE),
        max(start - np.sqrt(c.drift_cycles * now), 0.0),
    )
    if stores or kind == ATOMIC:
        linked = queues.write_link = max(queues.write_link, start) + cost[LINK_CYCLES]
        queues.l2_reads = max(queues.l2_reads, earliest) + cost[L2_CYCLES] * c.l2_duplex_share
        taken = queues.l2_writes = max(queues.l2_writes, earliest) + cost[L2_CYCLES]
    else:
        linked = queues.read_link = max(queues.read_link, start) + cost[LINK_CYCLES]
        # What arrives is written into L1, by a path twice as wide as the link.
        queues.l1 += cost[LINK_CYCLES] / 2 * (kind == LOAD)
        taken = queues.l2_reads = max(queues.l2_reads, earliest) + cost[L2_CYCLES]
    served, latency = max(linked, taken), c.l2_latency_cycles + c.atomic_latency_cycles * (kind == ATOMIC)
    # Its mean is 1. A slice's distance from the SM spreads evenly, and its queue adds a tail.
    quantile = chance * 1021.0 % 1.0
    noise = quantile - np.log(1 - quantile) / 2
    if chance < cost[L2_SHARE] * cost[DRAM_SHARE]:
        queues.dram = max(queues.dram, earliest) + cost[DRAM_CYCLES]
        served = max(served, queues.dram)
        load = queues.load * np.exp(min(queues.load_time - now, 0.0) / _LOAD_WINDOW_CYCLES)
        queues.load, queues.load_time = load + cost[DRAM_CYCLES] / _LOAD_WINDOW_CYCLES, now
        if not stores:
            latency += c.dram_latency_cycles + c.dram_queueing_cycles * min(load, 1.0) ** 2 * noise
    if stores or kind == ATOMIC:
        queues.l1, queues.settled = max(queues.l1, served - c.store_queue_cycles), max(queues.settled, served)
    return float(served + latency * (1 + c.latency_spread * noise))

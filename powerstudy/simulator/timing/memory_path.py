"""An SM's way to memory: L1's data path, the link to L2, and its shares of L2 and DRAM. Each is a queue."""

from typing import Any

import numpy as np

from powerstudy.simulator.arrays import GOLDEN_STEP
from powerstudy.simulator.timing.code import ATOMIC, BULK_LOAD, BULK_STORE, LOAD, STORE
from powerstudy.simulator.timing.state import Sm, compiled

# What one execution of an access costs, on average: the last axis of `costs`.
L1_CYCLES, L2_SHARE, LINK_CYCLES, L2_CYCLES, DRAM_SHARE, DRAM_CYCLES, SHARED_MISS_SHARE = range(7)
COSTS = 7

_LOAD_WINDOW_CYCLES = 2000.0
# Like `GOLDEN_STEP`, and unrelated to it, so that sums of their multiples spread evenly too.
_PLASTIC_STEP, _SILVER_STEP = 0.7548776662466927, 0.4142135623730951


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
def access_global(sm: Sm, warp: Any, now: float, kind: int, row: int) -> float:
    """When the access's data has arrived."""
    queues, c, cost = sm.scalars[0], sm.constants[0], sm.costs[warp.trace, warp.rank, row]
    # Data passes between L1 and the link by a path twice as wide as the link.
    transfer = cost[LINK_CYCLES] / 2
    start = through_l1(sm, now, cost[L1_CYCLES] + transfer * (kind == STORE))
    if kind in (BULK_LOAD, BULK_STORE):
        start = now + c.tma_latency_cycles
    draw = queues.draw = (queues.draw + GOLDEN_STEP) % 1.0
    # A block's warps reach new data in the same turn. Drawn apart, each would hold up the others' barrier.
    turn = 0.5 + (warp.event - sm.paths.starts[warp.trace]) * GOLDEN_STEP
    turn += sm.slots[warp.slot].ordinal * _PLASTIC_STEP
    if (turn + row * _SILVER_STEP) % 1.0 >= cost[L2_SHARE]:
        return float(start + c.l1_latency_cycles * (cost[L1_CYCLES] > 0))
    stores = kind in (STORE, BULK_STORE)
    if stores or kind == ATOMIC:
        linked = queues.write_link = max(queues.write_link, start) + cost[LINK_CYCLES]
        queues.l2_reads = max(queues.l2_reads, start) + cost[L2_CYCLES] * c.l2_duplex_share
        taken = queues.l2_writes = max(queues.l2_writes, start) + cost[L2_CYCLES]
    else:
        linked = queues.read_link = max(queues.read_link, start) + cost[LINK_CYCLES]
        queues.l1 += transfer * (kind == LOAD)
        taken = queues.l2_reads = max(queues.l2_reads, start) + cost[L2_CYCLES]
    served, latency = max(linked, taken), c.l2_latency_cycles + c.atomic_latency_cycles * (kind == ATOMIC)
    # Its mean is 1. A slice's distance from the SM spreads evenly, and its queue adds a tail.
    quantile = draw * 1021.0 % 1.0
    noise = quantile - np.log(1 - quantile) / 2
    if draw < cost[DRAM_SHARE]:
        earliest = max(start - np.sqrt(c.drift_cycles * now), 0.0)
        queues.dram = max(queues.dram, earliest) + cost[DRAM_CYCLES]
        served = max(served, queues.dram)
        load = queues.load * np.exp(min(queues.load_time - now, 0.0) / _LOAD_WINDOW_CYCLES)
        queues.load, queues.load_time = load + cost[DRAM_CYCLES] / _LOAD_WINDOW_CYCLES, now
        if not stores:
            # Other SMs' requests drain while this one waits behind its own SM's.
            others = c.dram_queueing_cycles * min(load, 1.0) ** 2 * noise
            latency += c.dram_latency_cycles + max(others - (served - start), 0.0)
    if stores or kind == ATOMIC:
        queues.l1, queues.settled = max(queues.l1, served - c.store_queue_cycles), max(queues.settled, served)
    return float(served + latency * (1 + c.latency_spread * noise))

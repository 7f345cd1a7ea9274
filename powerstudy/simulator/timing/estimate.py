"""A launch's time, why its warps wait, and what limits it."""

from dataclasses import dataclass

import numpy as np

from powerstudy.simulator.arrays import Array
from powerstudy.simulator.caches.reuse import Reuse
from powerstudy.simulator.gpu import Gpu
from powerstudy.simulator.timing import code as op
from powerstudy.simulator.timing.code import SCHEDULERS, Code
from powerstudy.simulator.timing.constants import at_clock
from powerstudy.simulator.timing.costs import PerSector, costs_of, cycles_per_sector, pass_cycles
from powerstudy.simulator.timing.paths import Paths
from powerstudy.simulator.timing.schedule import Schedule
from powerstudy.simulator.timing.sm import replay
from powerstudy.simulator.timing.state import LATENCIES, STALLS, Sm, new_sm
from powerstudy.simulator.timing.thinning import Work, thinned
from powerstudy.simulator.timing.traffic import Traffic

# Warp instructions that are replayed. What an SM runs beyond them goes at the pace that they settle to.
REPLAYED_INSTRUCTIONS = 100_000
_MOST_WAVES = 16
# Blocks that would take this many times the budget are replayed with shorter loops, at two lengths.
_THINNED_ABOVE, _FEWEST_TURNS = 1.5, 12
# A unit that is busy for less of the time than this is not the limit: latency is.
_LIMITING_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Replayable:
    code: Code
    paths: Paths
    schedule: Schedule
    traffic: Traffic
    # Warp instructions: of each trace, and of each instruction over the whole grid.
    lengths: Array
    executions: Array
    warps_per_sm: int


@dataclass(frozen=True)
class Timing:
    time_s: float
    bottleneck: str
    metrics: dict[str, float]


def estimate(
    launch: Replayable, reuse: Reuse, gpu: Gpu, clock_hz: float, budget: int = REPLAYED_INSTRUCTIONS
) -> Timing:
    if launch.code.uses_tensor_cores:
        clock_hz = min(clock_hz, gpu.constants["tensor_clock_share"] * gpu.sm_clock_hz)
    c, schedule, traffic = (
        at_clock(gpu.constants, clock_hz / gpu.sm_clock_hz),
        launch.schedule,
        launch.traffic,
    )
    share = schedule.instructions / schedule.total_instructions
    per_sector = cycles_per_sector(traffic, reuse, c, clock_hz)
    sm, total = _run(
        launch, Work(launch.paths, costs_of(traffic, per_sector, c, share), launch.lengths), c, budget
    )
    totals, busy = sm.scalars[0], _busy_cycles(launch, sm.cycles, per_sector, share, c)
    total = max(total, *busy.values())
    total += (
        c["first_load_cycles"] * bool(traffic.l2_sectors @ traffic.reads) * schedule.busy_sms / gpu.sm_count
    )
    time_s = c["launch_s"] + total / clock_hz
    elapsed = time_s * clock_hz
    waits = dict(zip(STALLS, 100 * sm.stalls / (sm.stalls.sum() + totals["issued"]), strict=True))
    metrics = {
        "sm_elapsed_cycles": elapsed * gpu.sm_count,
        "sm_active_cycles": total * min(1 / share, gpu.sm_count),
        "occupancy_pct": 100 * totals["warp_cycles"] / totals["cycles"] / launch.warps_per_sm,
        "tensor_active_pct": 100 * busy["tensor"] / elapsed / share / gpu.sm_count,
        **{f"stall_{name}_pct": value for name, value in waits.items()},
    }
    limit = max(busy, key=busy.__getitem__)
    if busy[limit] < _LIMITING_SHARE * elapsed:
        reason = max(LATENCIES, key=waits.__getitem__)
        limit = "launch" if c["launch_s"] > time_s / 2 else f"{reason} latency"
    return Timing(time_s, limit.replace("_", " "), metrics)


def _blocks_to_replay(launch: Replayable, budget: int) -> Array:
    """At least three waves, and a last one as full as the real one."""
    schedule = launch.schedule
    wave, count = schedule.resident, schedule.block_count
    waves = max(int(budget * count / schedule.instructions) // wave, 3)
    kept = min(count, min(waves, _MOST_WAVES) * wave + count % wave)
    if kept == count:
        return np.resize(schedule.blocks, count)
    return np.take(schedule.blocks, np.linspace(0, len(schedule.blocks) - 1, kept).round().astype(int))


def _run(launch: Replayable, work: Work, c: dict[str, float], budget: int) -> tuple[Sm, float]:
    """The busiest SM after a replay, and its cycles for the whole launch."""
    blocks = _blocks_to_replay(launch, budget)
    whole = work.lengths[blocks].sum()
    # The phases of barriers in shared memory are numbered by turn, so such loops stay whole.
    if whole > _THINNED_ABOVE * budget and not len(work.paths.phases):
        pair = [thinned(launch.code, work, budget / whole / part, _FEWEST_TURNS // part) for part in (1, 3)]
        kept, fewer = (each.lengths[blocks].sum() for each in pair)
        if kept > 1.5 * fewer and whole > 1.5 * kept:
            (sm, cycles), (_, sooner) = (_replay(launch, each, blocks, c, budget) for each in pair)
            return sm, cycles + max(cycles - sooner, 0) * (whole - kept) / (kept - fewer)
    return _replay(launch, work, blocks, c, budget)


def _replay(
    launch: Replayable, work: Work, blocks: Array, c: dict[str, float], budget: int
) -> tuple[Sm, float]:
    schedule, wave = launch.schedule, launch.schedule.resident
    sm = new_sm(launch.code, work.paths, work.costs, blocks, wave, c)
    # A last wave that is not full goes at another pace, so one of a few is worth reaching.
    waves, rest = divmod(schedule.block_count, wave)
    most = budget * (16 if rest and waves < 3 else 4)
    replay(sm, most)
    totals, starts = sm.scalars[0], sm.block_starts
    cycles, replayed = totals["cycles"], totals["issued"]
    if replayed >= most:
        pace = (cycles - totals["halfway_cycles"]) / (most - most // 2)
    elif len(blocks) < schedule.block_count:
        # While the SM is full, over whole waves, since their blocks start in a bunch or spread out.
        waves = len(blocks) // wave
        first = len(blocks) - (waves - max(waves // 3, 1)) * wave
        elapsed, issued = starts[-wave:].mean(0) - starts[first : first + wave].mean(0)
        pace = elapsed / issued
    else:
        pace = 0.0
    instructions = schedule.instructions * work.lengths[blocks].sum() / launch.lengths[blocks].sum()
    return sm, float(cycles + pace * (instructions - replayed))


def _busy_cycles(
    launch: Replayable, cycles: Array, per_sector: PerSector, share: float, c: dict[str, float]
) -> dict[str, float]:
    """How long each unit works for the busiest SM."""
    table, traffic, executions = launch.code.table, launch.traffic, launch.executions * share
    units = dict(
        zip(
            op.UNITS,
            np.bincount(table[:, op.UNIT], executions * cycles[:, 0], len(op.UNITS)) / SCHEDULERS,
            strict=True,
        )
    )
    units["fma"] = max(units["fma"], (units["fma"] + units.pop("fp32")) / 2)
    sectors = traffic.l2_sectors * np.stack([~traffic.writes, traffic.writes])
    l2_reads, l2_writes = sectors @ per_sector.l2
    passes = table[:, op.FIRST] * (table[:, op.KIND] == op.GROUP_PRODUCT) * c["shared_pass_cycles"]
    passes += c["shuffle_pass_cycles"] * (table[:, op.KIND] == op.SHUFFLE)
    passes += c["barrier_pass_cycles"] * (table[:, op.KIND] == op.BARRIER)
    return {
        **units,
        "issue": executions.sum() / SCHEDULERS,
        "register file": (executions @ table[:, [op.EVEN_READS, op.ODD_READS]]).max() / SCHEDULERS,
        "L1 and shared memory": executions @ passes + traffic.total_passes @ pass_cycles(traffic, c) * share,
        "L2": max(
            l2_reads + c["l2_duplex_share"] * l2_writes, l2_writes, *(sectors @ per_sector.link * share)
        ),
        "DRAM": traffic.l2_sectors @ per_sector.dram,
        "atomics": traffic.hottest_sector_updates * c["same_address_atomic_cycles"],
        "barriers": executions @ (table[:, op.KIND] == op.BARRIER) * c["barrier_warp_cycles"],
        "block launch": (launch.schedule.block_count - 1) * c["block_interval_cycles"],
    }

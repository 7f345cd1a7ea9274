"""What the SM model keeps while it replays. All is allocated here, so the replay counts no references."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numba
import numpy as np

from powerstudy.simulator.arrays import I64, Array
from powerstudy.simulator.timing.code import SCHEDULERS, UNITS, Code
from powerstudy.simulator.timing.paths import Paths

# numba checks only a function's own file before it reuses a cached build. After editing a function that
# `sm.replay` calls, delete this folder's `__pycache__`.
# No time is NaN, which lets `min` and `max` be one instruction each.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"nnan", "nsz"}}
compiled = numba.njit(forceinline=True, **OPTIONS)

LATENCIES = ("dependency", "global_memory", "shared_memory", "tensor", "barrier")
STALLS = (*LATENCIES, "busy_pipe", "busy_memory", "not_selected")
DEPENDENCY, GLOBAL, SHARED, TENSOR, BARRIER, BUSY_PIPE, BUSY_MEMORY, NOT_SELECTED = range(len(STALLS))

NEVER = 1e300
BARRIERS = 16
HISTORY = 16
LINE_INSTRUCTIONS = 8
# What a warp waits at, if not at a numbered barrier.
PHASE, RUNNING, FORCED, DONE = -1, -2, -3, -4

_WARP = np.dtype(
    [
        *((name, "i8") for name in ("slot", "rank", "trace", "event", "pc", "end", "phase", "reason", "at")),
        *((name, "f8") for name in ("issued", "stalled", "ready", "copied", "written")),
        ("scoreboards", "f8", (8,)),
        ("causes", "i8", (8,)),
        # The latest completions on each scoreboard, for instructions that let some stay outstanding.
        ("counts", "i8", (8,)),
        ("history", "f8", (8, HISTORY)),
    ]
)
_SLOT = np.dtype(
    [
        # How many blocks the SM had started before this one.
        ("ordinal", "i8"),
        ("alive", "i8"),
        ("started", "f8"),
        ("retired", "f8"),
        ("arrived", "i8", (BARRIERS,)),
        ("needed", "i8", (BARRIERS,)),
    ]
)
_CODE_CACHE = np.dtype([("fills", "f8"), ("free", "f8")])
# Of the blocks that read the same data: how far the first has come, when its data arrives, and the part of a
# miss that is left over from earlier turns.
_LEADER = np.dtype([("position", "i8"), ("arrival", "f8"), ("owed", "f8")])
# When each queue is next free, when all writes have landed, and DRAM's recent load as of some time.
_QUEUES = (
    "l1",
    "read_link",
    "write_link",
    "l2_reads",
    "l2_writes",
    "dram",
    "settled",
    "load",
    "load_time",
    "launcher",
    "fetcher",
    "barriers",
)
_TOTALS = ("cycles", "halfway_cycles", "warp_cycles", "draw")
_SCALARS = np.dtype([*((name, "f8") for name in (*_QUEUES, *_TOTALS)), ("issued", "i8"), ("begun", "i8")])


class Sm(NamedTuple):
    table: Array
    cycles: Array
    segment_starts: Array
    paths: Paths
    costs: Array
    # The trace of each block to run, and the time and the instructions issued when its place fell free.
    blocks: Array
    block_starts: Array
    warps: Array
    # A slot holds one resident block.
    slots: Array
    # By slot and barrier phase: contributions that are still to come, and when those so far complete.
    missing: Array
    landed: Array
    # By scheduler: when each unit is free, when it can next issue, and a time before which it will not.
    free: Array
    clock: Array
    soonest: Array
    # By scheduler: the warp that issued last and then all by age; when each bank has served its reads.
    queues: Array
    banks: Array
    fetched: Array
    # By scheduler: its instruction cache, and for each line of code the number of fills when it came in.
    code_caches: Array
    code_stamps: Array
    # By access and a warp's rank in its block.
    leaders: Array
    stalls: Array
    # One record each.
    scalars: Array
    constants: Array


def new_sm(
    code: Code, paths: Paths, costs: Array, blocks: Array, resident: int, constants: Mapping[str, float]
) -> Sm:
    per_block, phases = costs.shape[1], (resident, paths.contributions.shape[1])
    warps = np.zeros(resident * per_block, _WARP)
    warps["slot"], warps["rank"] = np.divmod(np.arange(len(warps)), per_block)
    warps["ready"], warps["at"] = NEVER, DONE
    queues = np.full((SCHEDULERS, 1 - (-len(warps) // SCHEDULERS)), -1)
    queues.T.flat[SCHEDULERS : SCHEDULERS + len(warps)] = np.arange(len(warps))
    # Without the tensor rates, which differ by architecture and are in `cycles`.
    used = {name: value for name, value in constants.items() if "flops" not in name}
    return Sm(
        code.table,
        code.cycles(constants),
        code.segment_starts,
        paths,
        costs,
        blocks,
        np.zeros((len(blocks), 2)),
        warps,
        np.zeros(resident, _SLOT),
        np.zeros(phases, I64),
        np.zeros(phases),
        np.zeros((SCHEDULERS, len(UNITS))),
        np.zeros(SCHEDULERS),
        np.zeros(SCHEDULERS),
        queues,
        np.zeros((SCHEDULERS, 2)),
        np.zeros(len(code.table), bool),
        np.zeros(SCHEDULERS, _CODE_CACHE),
        np.full((SCHEDULERS, len(code.table) // LINE_INSTRUCTIONS + 1), -NEVER),
        np.zeros((costs.shape[2], per_block), _LEADER),
        np.zeros(len(STALLS)),
        np.zeros(1, _SCALARS),
        np.array([tuple(used.values())], [(name, "f8") for name in used]),
    )

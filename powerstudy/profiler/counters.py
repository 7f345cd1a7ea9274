"""Which counters `collect` asks ncu for, under the names that the GPU's architecture gives them."""

from collections.abc import Collection

from powerstudy.derivation import OPCODE_SOURCES, PIPE_SHARE_SUFFIX
from powerstudy.metrics import COUNTER_METRICS, DETAIL_METRICS

RUN_COUNT = 2
# Between passes ncu restores memory, which spoils the caches. So what depends on them gets a run of one pass.
# These fit in one on every architecture from Turing to Blackwell.
_WITH_WARM_CACHES = (
    "dram_read_bytes",
    "dram_write_bytes",
    "l2_sectors",
    "l2_requests",
    "l2_fabric_sectors",
    "l2_to_l1_bytes",
    "sm_active_cycles",
    "sm_elapsed_cycles",
)
# It would take a pass of its own, a tenth of the time, and no model gains from it beside the stored sectors.
_LEFT_OUT = ("l1_to_l2_bytes",)


def metrics_by_run(offered: Collection[str]) -> tuple[tuple[str, ...], ...]:
    """`offered` are the GPU's hardware counters; empty if ncu does not list them."""
    warm, replayed = ["gpu__time_duration.sum"], [OPCODE_SOURCES[0]]
    for metric in (*COUNTER_METRICS, *DETAIL_METRICS):
        # ncu takes those that start with `sass__` by patching the code, on any GPU.
        names = [
            name
            for name in metric.ncu
            if not offered or name.startswith("sass__") or name.split(".")[0] in offered
        ]
        if metric.name not in _LEFT_OUT:
            (warm if metric.name in _WITH_WARM_CACHES else replayed).extend(names[:1])
    # All that `--set full` keeps of a pipe, stored so that models can read such profiles too.
    shares = [
        name.removesuffix(".sum") + PIPE_SHARE_SUFFIX for name in replayed if "inst_executed_pipe" in name
    ]
    return tuple(warm), (*replayed, *shares)

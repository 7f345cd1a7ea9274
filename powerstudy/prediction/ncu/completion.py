"""Counts for what a profile gives only as rates or as shares of a peak. A study supplies the peaks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from powerstudy.derivation import PIPE_SHARE_SUFFIX
from powerstudy.metrics import COUNTER_METRICS, OPCODE_PREFIX, TENSOR_FORMATS, find_metric
from powerstudy.prediction.ncu.columns import SHARE_OF_ELAPSED, first_of
from powerstudy.studies import Study

SECTOR_BYTES = 32
# The metric of each pipe, and ncu's name for it without the rollup.
_PIPES = {
    metric.name: metric.ncu[0].removesuffix(".sum")
    for metric in COUNTER_METRICS
    if metric.ncu and "inst_executed_pipe" in metric.ncu[0]
}
# The counters that add up to each format's work, after `sm__ops_path_tensor_src_`.
_TENSOR_SOURCES = {
    "fp64": ["fp64"],
    "tf32": ["tf32_dst_fp32"],
    "fp16": ["fp16"],
    "bf16": ["bf16_dst_fp32"],
    "fp8": ["fp8_sparsity_off", "fp8_sparsity_on"],
    "int8": ["int8"],
}
# An SM's peak, by compute capability: a copy's counts in a study, over its share in a profile.
_BANK_ACCESSES_PER_CYCLE = {(9, 0): 64}
DRAM_SHARES = tuple(name + SHARE_OF_ELAPSED for name in ("gpu__dram_throughput", "dram__throughput"))


def completed(launches: pd.DataFrame, gpu: Mapping[str, Any], counted: Study) -> pd.DataFrame:
    """The vocabulary's metrics. `counted` is a study with counters, of this GPU or a similar one."""
    metrics = launches[[name for name in launches.columns if find_metric(name)]].astype(float).copy()
    sm_count, time_s = gpu.get("sm_count") or np.nan, metrics["time_s"]

    def fill(name: str, *estimates: "pd.Series[float] | float") -> None:
        for estimate in estimates:
            metrics[name] = first_of(metrics, name).fillna(estimate)

    fill("launch_count", 1.0)
    fill("sm_elapsed_cycles", sm_count * first_of(launches, "gpc__cycles_elapsed.max"))
    fill("sm_active_cycles", sm_count * first_of(launches, "sm__cycles_active.avg"))
    per_cycle = first_of(launches, "sm__inst_executed.avg.per_cycle_active")
    active_share = first_of(launches, "sm__inst_executed.avg.per_cycle_elapsed") / per_cycle.where(
        per_cycle > 0
    )
    fill("sm_elapsed_cycles", sm_count * time_s * (gpu.get("sm_clock_hz") or np.nan))
    fill("sm_active_cycles", active_share * metrics["sm_elapsed_cycles"])
    active = metrics["sm_active_cycles"]
    fill(
        "warp_instructions", first_of(launches, "sm__inst_executed.sum", "inst_executed"), per_cycle * active
    )
    lanes = first_of(launches, "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio")
    fill("thread_instructions", lanes * metrics["warp_instructions"])
    counters = counted.tables["counters"]
    for name, pipe in _PIPES.items():
        busy = first_of(counters, pipe + PIPE_SHARE_SUFFIX) * first_of(counters, "sm__cycles_active.sum")
        peak = _typical_ratio(first_of(counters, f"{pipe}.sum"), busy)
        fill(name, peak * first_of(launches, pipe + PIPE_SHARE_SUFFIX) * active)

    # `--set full` counts tensor work by format, so a printout without opcodes has it too.
    by_format = pd.DataFrame(
        {
            f"tensor_{each}_flops": sum(
                first_of(launches, f"sm__ops_path_tensor_src_{s}.sum") for s in sources
            )
            for each, sources in _TENSOR_SOURCES.items()
        }
    )
    # fp8 has no counters before Ada.
    by_format = by_format.fillna({"tensor_fp8_flops": 0.0}).dropna()
    for column, operations in by_format.assign(tensor_flops=by_format.sum(axis=1)).items():
        fill(str(column), operations)

    # Without those or the instructions' shapes, a busy tensor cycle is charged as one of half precision.
    cases = counted.cases
    halves = first_of(cases, "tensor_fp16_flops").add(first_of(cases, "tensor_bf16_flops"), fill_value=0)
    peak = _typical_ratio(halves, first_of(cases, "tensor_active_pct") * first_of(cases, "sm_elapsed_cycles"))
    share = first_of(launches, "sm__pipe_tensor_cycles_active" + PIPE_SHARE_SUFFIX)
    flops = peak * (first_of(metrics, "tensor_active_pct") * metrics["sm_elapsed_cycles"]).fillna(
        share * active
    )
    for name in ("tensor_flops", *(f"tensor_{each}_flops" for each in TENSOR_FORMATS)):
        fill(name, flops * (name in ("tensor_flops", "tensor_fp16_flops")))

    bank_peak = _BANK_ACCESSES_PER_CYCLE.get(tuple(gpu.get("compute_capability") or ()), np.nan)
    for direction in ("read", "write"):
        busy_pct = first_of(launches, f"l1tex__data_bank_{direction}s{SHARE_OF_ELAPSED}")
        fill(f"l1_bank_{direction}s", busy_pct / 100 * bank_peak * metrics["sm_elapsed_cycles"])
        sectors = first_of(launches, f"dram__sectors_{direction}.sum")
        rate = first_of(launches, f"dram__bytes_{direction}.sum.per_second")
        fill(f"dram_{direction}_bytes", SECTOR_BYTES * sectors, rate * time_s)
    moved_bytes = first_of(launches, "dram__bytes.sum").fillna(
        first_of(launches, "dram__bytes.sum.per_second") * time_s
    )
    moved_bytes = moved_bytes.fillna(first_of(launches, *DRAM_SHARES) / 100 * _dram_peak_per_s(gpu) * time_s)
    read, written = (first_of(cases, f"dram_{direction}_bytes").sum() for direction in ("read", "write"))
    fill("dram_read_bytes", moved_bytes * read / max(read + written, 1))
    fill("dram_write_bytes", moved_bytes * written / max(read + written, 1))

    opcodes = [name for name in metrics.columns if name.startswith(OPCODE_PREFIX)]
    metrics.loc[metrics[opcodes].notna().any(axis=1), opcodes] = metrics[opcodes].fillna(0.0)
    return metrics


def _dram_peak_per_s(gpu: Mapping[str, Any]) -> float:
    from powerstudy.simulator.targets import TARGETS

    major, minor = gpu.get("compute_capability") or (0, 0)
    target = TARGETS.get(10 * major + minor)
    return 2 * (gpu.get("memory_clock_hz") or np.nan) * target.typical_bus_bytes if target else np.nan


def _typical_ratio(counts: "pd.Series[float]", busy: "pd.Series[float]") -> float:
    known = (counts > 0) & (busy > 0)
    return float((counts[known] / busy[known]).median()) if known.any() else np.nan

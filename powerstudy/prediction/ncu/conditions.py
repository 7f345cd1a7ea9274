"""Restates launches that ncu ran alone, cold and at its own clock, as they would run back to back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from powerstudy.analysis.clocks import stretch, stretch_by_dram, tensor_clock_share, uses_tensor_cores
from powerstudy.analysis.problem import Floats
from powerstudy.prediction.ncu.columns import SHARE_OF_ELAPSED, first_of
from powerstudy.prediction.ncu.completion import DRAM_SHARES, SECTOR_BYTES
from powerstudy.studies import Study

# ncu locks the base clock, which lies well below the usual one. A free clock reads a little low, too.
_LOCKED_BELOW = 0.93
# Over a shorter launch, cycles divided by time say little about the clock.
_SHORTEST_CLOCKED_S = 10e-6
# No correction takes more than this share off a launch's time.
_MOST_SAVED = 0.7
_LIMITING_PCT = 60
# The working sets, as shares of L2, at which the shipped studies' sweeps start to miss and always miss.
_EVICTING_SHARES = (0.62, 1.1)
_UNITS = {
    "DRAM": DRAM_SHARES,
    "L2": ("lts__throughput" + SHARE_OF_ELAPSED,),
    "L1 and shared memory": (
        "l1tex__throughput" + SHARE_OF_ELAPSED,
        "l1tex__throughput.avg.pct_of_peak_sustained_active",
    ),
    "tensor": ("tensor_active_pct",),
    "compute": ("sm__throughput" + SHARE_OF_ELAPSED,),
}


def bottlenecks(launches: pd.DataFrame) -> list[str]:
    """The busiest unit, as it was under ncu."""
    busy_pct = _busy_pct(launches)
    busiest = busy_pct.fillna(-1.0).idxmax(axis=1).where(busy_pct.max(axis=1) >= _LIMITING_PCT, "latency")
    return busiest.where(busy_pct.notna().any(axis=1), "unknown").tolist()


def free_clocks_hz(
    metrics: pd.DataFrame, launches: pd.DataFrame, gpu: Mapping[str, Any], counted: Study
) -> Floats:
    """Each launch's clock below the power limit, when nothing locks it."""
    usual_hz, share = gpu.get("sm_clock_hz") or np.nan, tensor_clock_share(counted)
    # Without opcodes, fp64 products and packed half arithmetic pass for such work, but keep their clock.
    kept_up = (_clocks_hz(metrics, launches, gpu) > usual_hz * (1 + share) / 2).to_numpy()
    return np.where(uses_tensor_cores(metrics) & ~kept_up, share, 1.0) * usual_hz


def back_to_back(
    metrics: pd.DataFrame, launches: pd.DataFrame, free_hz: Floats, gpu: Mapping[str, Any], counted: Study
) -> tuple[pd.DataFrame, list[str]]:
    """The metrics with time and DRAM traffic restated, and a note on each correction."""
    notes, restated = [], _with_warm_l2(metrics, gpu.get("l2_bytes"))
    peak_bytes_per_s = dram_rate_per_s(counted)
    time_s, spared_bytes = metrics["time_s"], (_dram_bytes(metrics) - _dram_bytes(restated)).clip(lower=0)
    if (spared_bytes > 0.1 * _dram_bytes(metrics)).any():
        notes.append("Data that fits in L2 is taken to stay there between calls, whatever ncu flushed.")
        # The units other than DRAM still need their time.
        others = _busy_pct(launches).drop(columns="DRAM").max(axis=1).fillna(0) / 100
        time_s = (time_s - spared_bytes / peak_bytes_per_s).clip(lower=time_s * others).fillna(time_s)

    # Back to back, a launch also waits for the writes that a lone one leaves behind in L2.
    cold_s, warm_s = (_dram_bytes(each) / peak_bytes_per_s for each in (metrics, restated))
    time_s = time_s * stretch_by_dram(cold_s / time_s, warm_s.clip(lower=cold_s) / time_s)

    ratio = _clock_ratios(_clocks_hz(metrics, launches, gpu), free_hz)
    time_s = time_s * stretch(_dram_bytes(restated) / peak_bytes_per_s / time_s, 1 / ratio)
    if ratio.max() < 1:
        notes.append(
            f"The profile ran at {(ratio * free_hz).max() / 1e6:.0f} MHz. Its times are restated "
            f"for {free_hz.max() / 1e6:.0f} MHz. For a clock that ncu locked, that is unverified: "
            "prefer --clock-control none."
        )
    # A launch that waits for DRAM spends more cycles on it at a faster clock.
    for name in ("sm_active_cycles", "sm_elapsed_cycles"):
        restated[name] *= time_s / metrics["time_s"] / ratio
    restated["time_s"] = (time_s - _ncu_overhead_s(counted)).clip(lower=(1 - _MOST_SAVED) * metrics["time_s"])
    return restated, notes


def dram_rate_per_s(counted: Study) -> float:
    """The most bytes a second that a measured case moved."""
    return float((_dram_bytes(counted.cases) / counted.cases["time_s"]).max()) or np.nan


def _clocks_hz(metrics: pd.DataFrame, launches: pd.DataFrame, gpu: Mapping[str, Any]) -> "pd.Series[float]":
    """Under ncu. NaN where a launch is too short to tell."""
    stated_hz = first_of(launches, "gpc__cycles_elapsed.avg.per_second", "sm__cycles_elapsed.avg.per_second")
    counted_hz = first_of(launches, "sm_elapsed_cycles") / (gpu.get("sm_count") or np.nan) / metrics["time_s"]
    clocks_hz = stated_hz.fillna(counted_hz)
    # The GPCs' rate holds for a launch of 5 us too, where the SMs' is 5% off.
    is_exact = first_of(launches, "gpc__cycles_elapsed.avg.per_second").notna()
    return clocks_hz.where((is_exact | (metrics["time_s"] >= _SHORTEST_CLOCKED_S)) & (clocks_hz > 0))


def _clock_ratios(clocks_hz: "pd.Series[float]", free_hz: Floats) -> Floats:
    """Each launch's clock over its free one. ncu may have locked it, and the hottest launches sag."""
    ratios = clocks_hz / free_hz
    ratios = ratios.fillna(ratios.max())
    return np.asarray(ratios.where(ratios < _LOCKED_BELOW, 1.0), float)


def _busy_pct(launches: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({unit: first_of(launches, *names) for unit, names in _UNITS.items()})


def _dram_bytes(metrics: pd.DataFrame) -> "pd.Series[float]":
    return first_of(metrics, "dram_read_bytes").add(first_of(metrics, "dram_write_bytes"), fill_value=0)


def _with_warm_l2(metrics: pd.DataFrame, l2_bytes: float | None) -> pd.DataFrame:
    """A cold launch reads all its data from DRAM, and ends with its last writes still in L2."""
    if not l2_bytes:
        return metrics.copy()
    read, drained = metrics["dram_read_bytes"], metrics["dram_write_bytes"]
    stored = first_of(metrics, "l1_to_l2_bytes")
    # Atomics and repeated stores pass to L2 many times for each byte that they leave there.
    updates = first_of(metrics, "global_atomic_sectors").add(
        first_of(metrics, "global_reduction_sectors"), fill_value=0
    )
    written = stored.where(~(updates > 0)).clip(drained, drained + l2_bytes / 2).fillna(drained)
    evicted = np.interp((read + written.fillna(0)) / l2_bytes, _EVICTING_SHARES, (0, 1))
    warm = metrics.assign(dram_read_bytes=read * evicted, dram_write_bytes=written * evicted)
    # Half of what misses comes by way of L2's other half, two sectors to a request. A warm read finds a copy.
    crossed = np.minimum((read * (1 - evicted) / SECTOR_BYTES / 2), first_of(metrics, "l2_fabric_sectors"))
    for name, share in {"l2_sectors": 1, "l2_fabric_sectors": 1, "l2_requests": 0.5}.items():
        if name in warm:
            warm[name] = (warm[name] - share * np.nan_to_num(crossed)).clip(lower=0)
    return warm


def _ncu_overhead_s(counted: Study) -> float:
    """What ncu's duration of a short launch exceeds its time back to back by, in the study."""
    counters, cases = counted.tables["counters"], counted.cases.set_index("case")
    by_case = first_of(counters, "time_s").groupby(counters["case"])
    excess_s = (by_case.sum(min_count=1) - cases["time_s"]) / by_case.size()
    short = excess_s[
        (by_case.mean() < 5 * _SHORTEST_CLOCKED_S).reindex(excess_s.index, fill_value=False)
    ].dropna()
    return max(float(short.median()), 0.0) if len(short) else 0.0

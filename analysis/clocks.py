"""The SM clock that a launch gets below the power limit, and how its time follows the clock."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from powerstudy.analysis.problem import Floats
from powerstudy.metrics import SIMULATED_PREFIX
from powerstudy.studies import Study

# DRAM and the SMs work at once, so their times add up as a norm of this order, which is near their maximum.
_OVERLAP = 4
# Over a shorter call, the gap between launches would pass for a change of clock.
_SHORTEST_CLOCKED_S = 50e-6


def stretch(dram_share: ArrayLike, clock_ratio: ArrayLike) -> Floats:
    """The factor on a launch's time at another clock. DRAM, busy for a share of that time, keeps its pace."""
    dram = np.nan_to_num(np.clip(dram_share, 0, 1)) ** _OVERLAP
    return np.asarray((dram + (1 - dram) / np.asarray(clock_ratio) ** _OVERLAP) ** (1 / _OVERLAP), float)


def stretch_by_dram(dram_share: ArrayLike, new_dram_share: ArrayLike) -> Floats:
    """The factor on a launch's time if DRAM has other work. Both shares are of the present time."""
    added = np.nan_to_num(np.power(new_dram_share, _OVERLAP) - np.power(dram_share, _OVERLAP))
    return np.asarray((1 + added) ** (1 / _OVERLAP), float)


def uses_tensor_cores(metrics: pd.DataFrame, prefix: str = "") -> np.ndarray:
    """Other than for fp64, which leaves the clock alone."""
    flops = metrics.reindex(columns=[f"{prefix}tensor_flops", f"{prefix}tensor_fp64_flops"]).to_numpy(float)
    return np.asarray(flops[:, 0] > np.nan_to_num(flops[:, 1]))


def tensor_clock_share(study: Study) -> float:
    """Of the usual clock. Hopper runs tensor work a tenth slower, which cycles show and NVML rarely does."""
    gpu = study.info.get("gpu") or {}
    usual_hz = (gpu.get("sm_clock_hz") or np.nan) * (gpu.get("sm_count") or np.nan)
    for prefix in ("", SIMULATED_PREFIX):
        known = study.cases.reindex(
            columns=[f"{prefix}sm_elapsed_cycles", f"{prefix}time_s", "power_limited"]
        )
        cycles, time_s, limited = known.to_numpy(float, na_value=np.nan).T
        shares = cycles / time_s / usual_hz
        telling = uses_tensor_cores(study.cases, prefix) & (time_s > _SHORTEST_CLOCKED_S) & (limited != 1)
        if (telling := telling & (shares > 0)).any():
            return min(float(np.median(shares[telling])), 1.0)
    return 1.0

"""From a profile's file to its prediction."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from powerstudy.analysis.predictor import Explanation, Fit, Predictor
from powerstudy.errors import PowerstudyError
from powerstudy.metrics import DATA_METRICS, OPCODE_PREFIX
from powerstudy.prediction.calibration import GpuName
from powerstudy.prediction.ncu.columns import first_of
from powerstudy.prediction.ncu.completion import completed
from powerstudy.prediction.ncu.conditions import back_to_back, bottlenecks, free_clocks_hz
from powerstudy.prediction.ncu.identity import calibration_for
from powerstudy.prediction.result import Prediction, notes_on, tables_of
from powerstudy.readers import read

COMMAND = "ncu --set full --clock-control none --cache-control none -o profile PROGRAM"
_DATA_SHARES = [metric.name for metric in DATA_METRICS if metric.kind == "level"]
# With none of these, nothing says how much work a launch does.
_WORK = ["warp_instructions", "dram_read_bytes"]
_DETAIL = {
    "instruction counts": "warp_instructions",
    "the pipes' loads": "fma_instructions",
    "tensor-core activity": "tensor_flops",
    "shared-memory traffic": "shared_wavefronts",
    "L2 traffic": "l2_sectors",
    "DRAM traffic": "dram_read_bytes",
}


def predict_profile(path: Path, gpu: GpuName | None) -> Prediction:
    return predict_counted(path, read(path), gpu)


def predict_counted(path: Path, launches: pd.DataFrame, gpu: GpuName | None) -> Prediction:
    """`launches` is what `read` gives for the file."""
    if "kernel" not in launches:
        raise PowerstudyError(f"{path} is a power log, not a profile of kernels.\nMake one with: {COMMAND}")
    if not (first_of(launches, "time_s") > 0).any():
        raise _too_few(path, "durations")
    calibration, notes = calibration_for(path, launches, gpu)
    predictor = calibration.predictor("counters")
    counted = calibration.study
    if calibration.lender and first_of(counted.cases, *_WORK).isna().all():
        counted = calibration.lender

    metrics = completed(launches, calibration.gpu, counted)
    usable = (metrics["time_s"] > 0) & metrics[_WORK].notna().any(axis=1)
    if not usable.any():
        raise _too_few(path, "instruction counts or DRAM traffic")
    left_out = dict.fromkeys(launches.loc[~usable, "kernel"], "ncu gave it no duration, or no counters.")
    launches, metrics = launches[usable], metrics[usable]
    free_hz = free_clocks_hz(metrics, launches, calibration.gpu, counted)
    metrics, corrections = back_to_back(metrics, launches, free_hz, calibration.gpu, counted)
    # A model takes what was not counted as not having happened, so it reads only what every launch has.
    metrics = metrics.dropna(axis=1)
    if not set(_WORK) & set(metrics.columns):
        raise _too_few(path, "metrics that all its launches share")

    calls = first_of(launches, "invocations").fillna(1).to_numpy(int)
    fit, explained, in_turn = _explain(predictor, metrics, calls)
    kernels = launches["kernel"].tolist()
    rows = {
        "kernel": kernels,
        "block_count": first_of(launches, "block_count").to_numpy(),
        "calls": calls,
        "time_s": metrics["time_s"].to_numpy(),
        "bottleneck": bottlenecks(launches),
    }
    notes += [
        *corrections,
        "A profile holds no values, so the data is taken to be ordinary: not zero, constant or sparse.",
    ]
    known = {
        *metrics.columns,
        *["fma_instructions"] * any(name.startswith(OPCODE_PREFIX) for name in metrics.columns),
    }
    if lacking := [what for what, metric in _DETAIL.items() if metric not in known]:
        notes.append(
            f"The model does without {', '.join(lacking)}, and charges their power to other components. "
            f"For a narrower interval: {COMMAND}"
        )
    notes += notes_on(explained, kernels, fit, calibration.lender.name if calibration.lender else None)
    tables = tables_of(rows, explained, in_turn, fit, free_hz)
    return Prediction(path.name, calibration.study.name, "ncu", *tables, notes, not_predicted=left_out)


def _explain(
    predictor: Predictor, metrics: pd.DataFrame, calls: np.ndarray
) -> tuple[Fit, Explanation, Explanation]:
    """The power on the study's typical data, with the interval of a model that knows nothing of the data."""
    rates = predictor.rates(metrics)
    blind_w, low_w, high_w = predictor.fit_for(rates).model.predict_with_interval(rates)
    fit = predictor.fit_for(rates.assign(**dict.fromkeys(_DATA_SHARES, 0.0)))
    study = fit.training
    applications = study.rates[study.cases["role"] == "application"]
    typical = (applications if len(applications) else study.rates).filter(_DATA_SHARES).median()
    rates = rates.assign(**{str(name): share for name, share in typical.items()})
    explained = fit.explain(rates)
    scale = explained.power_w / blind_w
    high_w = np.minimum(np.maximum(high_w * scale, explained.power_high_w), fit.model.highest_w_)
    alone = replace(
        explained, power_low_w=np.minimum(low_w * scale, explained.power_low_w), power_high_w=high_w
    )
    return fit, alone, fit.in_turn(alone, rates, calls)


def _too_few(path: Path, what: str) -> PowerstudyError:
    return PowerstudyError(
        f"{path} has too few metrics to predict from: no {what}.\nProfile again with: {COMMAND}"
    )

"""Predicts launches from the simulator's metrics."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import triton

from powerstudy.metrics import SIMULATED_PREFIX
from powerstudy.prediction.calibration import Calibration
from powerstudy.prediction.lines import energy_by_line
from powerstudy.prediction.result import Prediction, notes_on, tables_of
from powerstudy.simulation.gpus import REVISION, SIMULATOR_REVISION, find_gpu
from powerstudy.simulation.launches import table_of
from powerstudy.simulation.refresh import other_triton
from powerstudy.simulator.gpu import Gpu
from powerstudy.simulator.profile import Profile
from powerstudy.studies import Study


@lru_cache(maxsize=8)
def simulated_gpu(calibration: Calibration) -> Gpu:
    """Also refuses a study that cannot predict, before any time goes into simulating."""
    calibration.predictor("simulator")
    return find_gpu(calibration.study)


def predict_simulated(
    name: str, profiles: Sequence[Profile], calibration: Calibration, calls: Sequence[int] | None = None
) -> Prediction:
    gpu, predictor = simulated_gpu(calibration), calibration.predictor("simulator")
    rows = [each.row(gpu, gpu.sm_clock_hz) for each in profiles]
    rates = predictor.rates(table_of(rows).add_prefix(SIMULATED_PREFIX))
    fit = predictor.fit_for(rates)
    explained = fit.explain(rates)
    kernels = [each.kernel for each in profiles]
    times_s = np.array([row["time_s"] for row in rows])
    # In whole hertz, or launches at one clock would differ in the last bit.
    free_hz = np.round([row["sm_elapsed_cycles"] / row["time_s"] / gpu.sm_count for row in rows])
    counted = np.array(calls or [1] * len(rows))
    in_turn = fit.in_turn(explained, rates, counted)
    launches = {
        "kernel": kernels,
        "block_count": [row["block_count"] for row in rows],
        "calls": counted,
        "time_s": times_s,
        "bottleneck": [row["bottleneck"] for row in rows],
    }
    notes = notes_on(explained, kernels, fit, calibration.lender.name if calibration.lender else None)
    if any(np.isnan(row["load_toggle_share"]) for row in rows):
        notes.append("Meta tensors hold no values, and power depends on them. Pass real ones to narrow it.")
    notes += _notes_on_versions(calibration.study)
    events_j = in_turn.events_w * (times_s * in_turn.time_factor * counted)[:, None]
    return Prediction(
        name,
        calibration.study.name,
        "simulator",
        *tables_of(launches, explained, in_turn, fit, free_hz),
        notes,
        find_lines=partial(energy_by_line, profiles, events_j, gpu),
    )


def _notes_on_versions(study: Study) -> Iterator[str]:
    if recorded := other_triton(study):
        yield f"The study was measured with Triton {recorded}, and this is {triton.__version__}."
    if len(study.tables["simulated"]) and study.info.get(SIMULATOR_REVISION) != REVISION:
        yield (
            "Another release of powerstudy simulated the study, so the model learned from slightly "
            f"other metrics. Run `powerstudy simulate {study.path}`."
        )

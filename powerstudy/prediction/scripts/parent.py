"""Has a script run, and predicts what it launched."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from powerstudy.errors import PowerstudyError
from powerstudy.prediction.calibration import Calibration
from powerstudy.prediction.result import Prediction
from powerstudy.prediction.scripts.record import Record, Request
from powerstudy.prediction.simulated import predict_simulated, simulated_gpu


def predict_script(
    run: Callable[[Request], Record],
    path: Path,
    calibration: Calibration,
    arguments: Sequence[str],
    timeout_s: float,
) -> Prediction:
    if not 0 < timeout_s < 1e6:
        raise PowerstudyError(
            f"The timeout {timeout_s} is out of range.\nGive seconds, from above 0 to a million."
        )
    described = (
        calibration.gpu.get("name") or calibration.study.name,
        calibration.gpu.get("memory_bytes") or 80 << 30,
    )
    record = run(
        Request(
            path,
            tuple(arguments),
            calibration.study.path.resolve(),
            simulated_gpu(calibration),
            *described,
            timeout_s,
        )
    )
    if not record.profiles:
        causes = [*record.failures.values(), *record.stops]
        raise PowerstudyError(
            f"{path} gave no launch to predict. {causes[0]}"
            if causes
            else f"{path} launched no Triton kernel.\nCall one when it runs, or declare a workload. "
            "For other kernels, pass an ncu profile."
        )
    prediction = predict_simulated(path.name, record.profiles, calibration, record.calls)
    notes = []
    if record.guessed_inputs:
        notes.append("Some launches read typical values in place of results that were too costly to compute.")
    if record.guessed_checks:
        notes.append("The script's checks on results that were not computed were passed over.")
    stops = {f"part of {path.name}" + f" ({n + 1})" * (n > 0): stop for n, stop in enumerate(record.stops)}
    return replace(
        prediction,
        notes=[*prediction.notes, *notes],
        not_covered=dict(record.operators.most_common()),
        not_predicted=record.failures | stops,
    )

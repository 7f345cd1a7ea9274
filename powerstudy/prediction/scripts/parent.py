"""Starts the script's process, and predicts what it recorded."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from powerstudy.errors import PowerstudyError
from powerstudy.prediction.calibration import Calibration
from powerstudy.prediction.result import Prediction
from powerstudy.prediction.scripts.record import Record, Request
from powerstudy.prediction.simulated import predict_simulated, simulated_gpu

# For the child's imports, and for it to save its record once its own alarm has stopped the script.
_GRACE_S = 60
_STDERR = 2


def predict_script(
    path: Path, calibration: Calibration, arguments: Sequence[str], timeout_s: float
) -> Prediction:
    if not 0 < timeout_s < 1e6:
        raise PowerstudyError(
            f"The timeout {timeout_s} is out of range.\nGive seconds, from above 0 to a million."
        )
    described = (
        calibration.gpu.get("name") or calibration.study.name,
        calibration.gpu.get("memory_bytes") or 80 << 30,
    )
    record = _run(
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


def _run(request: Request) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        asked, answer = Path(folder, "request"), Path(folder, "record")
        asked.write_bytes(pickle.dumps(request))
        search_path = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])]
        try:
            status = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.child", asked, answer],
                env={
                    **os.environ,
                    "CUDA_VISIBLE_DEVICES": "",
                    "MPLBACKEND": "Agg",
                    "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
                },
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,
                timeout=request.timeout_s + _GRACE_S,
            ).returncode
        except subprocess.TimeoutExpired:
            raise PowerstudyError(
                f"{request.script} did not end in {request.timeout_s:g} s.\nRaise --timeout, or shrink it."
            ) from None
        if not answer.exists():
            raise PowerstudyError(
                f"The process that ran {request.script} ended early, with status {status}.\n"
                "If it ran out of memory, use smaller sizes: the GPU's tensors are held in the host's."
            )
        record: Record = pickle.loads(answer.read_bytes())
        return record

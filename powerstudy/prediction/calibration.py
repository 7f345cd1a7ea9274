"""A study as the calibration of a GPU, with its fitted models, which are kept for the process's life."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from powerstudy.analysis.predictor import Predictor
from powerstudy.errors import PowerstudyError, suggest_nearest
from powerstudy.studies import Study, load, shipped_names
from powerstudy.studies.store import INFO_FILE, read_info
from powerstudy.studies.study import find_folder

GpuName = str | Path | Study

DEFAULT_GPU = "h100"
HOW_TO_CALIBRATE = "Run `powerstudy collect --quick --out mine` on that GPU, then pass --gpu mine"
# A study with more cases than this has little to gain from another GPU's.
_MOST_CASES_TO_BORROW = 400


class Calibration:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.gpu: dict[str, Any] = study.info.get("gpu") or {}
        self.lender = self._find_lender() if len(study.cases) <= _MOST_CASES_TO_BORROW else None
        self._predictors: dict[str, Predictor] = {}

    def predictor(self, feature_set: str) -> Predictor:
        if feature_set not in self._predictors:
            self._predictors[feature_set] = Predictor(self.study, feature_set, self.lender)
        return self._predictors[feature_set]

    def _find_lender(self) -> Study | None:
        """The shipped study of the most similar GPU."""
        others = {
            name: gpu
            for name, gpu in shipped_gpus().items()
            if find_folder(name).resolve() != self.study.path.resolve()
        }

        def likeness(name: str) -> list[bool]:
            return [others[name].get(key) == self.gpu.get(key) for key in ("name", "compute_capability")]

        return load(max(others, key=likeness)) if others else None


def shipped_gpus() -> dict[str, dict[str, Any]]:
    return {name: read_info(find_folder(name)).get("gpu") or {} for name in shipped_names()}


def calibration_of(gpu: GpuName) -> Calibration:
    if isinstance(gpu, Study):
        return _of_study(gpu)
    if not (Path(gpu) / INFO_FILE).is_file() and str(gpu).lower() not in (names := shipped_names()):
        shipped = f", or name one of: {', '.join(names)}" if names else ""
        raise PowerstudyError(
            f"{gpu} is not a study's folder, and no study of that name ships with powerstudy."
            f"{suggest_nearest(str(gpu), names)}\n{HOW_TO_CALIBRATE}{shipped}."
        )
    folder = find_folder(gpu).resolve()
    # A study may grow while this process lives.
    saved = (
        path.stat().st_mtime_ns for path in folder.iterdir() if path.suffix in (".parquet", ".json", ".jsonl")
    )
    return _of_folder(folder, max(saved))


@lru_cache(maxsize=8)
def _of_study(study: Study) -> Calibration:
    return Calibration(study)


@lru_cache(maxsize=8)
def _of_folder(folder: Path, saved_ns: int) -> Calibration:
    return Calibration(load(folder))

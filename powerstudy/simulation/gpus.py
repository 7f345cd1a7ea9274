"""The simulated GPU that a study stands for."""

import json
import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from powerstudy.errors import PowerstudyError, PowerstudyWarning, suggest_nearest
from powerstudy.simulator.gpu import Gpu
from powerstudy.simulator.targets import find_target
from powerstudy.studies import Study, shipped_names
from powerstudy.studies.store import INFO_FILE, read_info
from powerstudy.studies.study import find_folder

# Keys in a study's `info`.
SIMULATOR, SIMULATOR_REVISION = "simulator", "simulator_revision"
# Raise it with a change that moves simulated values, and simulate the shipped studies again.
REVISION = 4

_NEEDED = ("compute_capability", "sm_count", "l2_bytes", "sm_clock_hz", "memory_clock_hz")
# From data sheets, for a name that no study has: the SXM board of the A100.
_UNMEASURED = {
    "a100": Gpu(80, 108, 40 << 20, 1.41e9, 2.039e12),
    "rtx3090": Gpu(86, 82, 6 << 20, 1.695e9, 0.936e12),
    "rtx4090": Gpu(89, 128, 72 << 20, 2.52e9, 1.008e12),
}


def find_gpu(gpu: str | Path | Study | Gpu) -> Gpu:
    if isinstance(gpu, Gpu):
        return gpu
    if not isinstance(gpu, Study) and not (Path(gpu) / INFO_FILE).is_file():
        name, names = str(gpu).lower(), sorted({*_UNMEASURED, *shipped_names()})
        if name not in names:
            raise PowerstudyError(
                f"{gpu} is neither a study's folder nor a known GPU.{suggest_nearest(name, names)}\n"
                f"Name a folder that `collect` wrote, or one of: {', '.join(names)}."
            )
        if name not in shipped_names():
            _warn_unfitted(f"No study of the {name} ships with powerstudy", "Collect a study")
            return _UNMEASURED[name]
    folder = gpu.path if isinstance(gpu, Study) else find_folder(gpu)
    info = read_info(folder)
    return gpu_of(folder, info, fitted_constants(folder, info))


def gpu_of(folder: Path, info: Mapping[str, Any], constants: Mapping[str, float]) -> Gpu:
    if missing := [name for name in _NEEDED if not info.get("gpu", {}).get(name)]:
        raise PowerstudyError(
            f"The study {folder} does not record its GPU's {', '.join(missing)}, so it cannot be simulated.\n"
            "Use a study that `collect` wrote."
        )
    return _gpu(json.dumps([[info["gpu"][name] for name in _NEEDED], constants]))


def fitted_constants(folder: Path, info: Mapping[str, Any]) -> dict[str, float]:
    """The study's own, or else those of a shipped study of the same model."""
    for source in (info, *(read_info(find_folder(name)) for name in shipped_names())):
        same_model = source.get("gpu", {}).get("name") == info.get("gpu", {}).get("name")
        if same_model and (constants := source.get(SIMULATOR, {}).get("constants")):
            return dict(constants)
    if "gpu" in info:
        _warn_unfitted(f"{folder} has no timing constants", "Collect the calibration families into it")
    return {}


def _warn_unfitted(cause: str, remedy: str) -> None:
    message = f"{cause}, so simulated times rest on published figures alone. {remedy} to fit them."
    warnings.warn(message, PowerstudyWarning, stacklevel=4)


@cache
def _gpu(description: str) -> Gpu:
    """One object for equal descriptions, since autotuning keeps its choices by GPU."""
    ((major, minor), sm_count, l2_bytes, sm_clock_hz, memory_clock_hz), constants = json.loads(description)
    target = find_target(10 * major + minor)
    # Two transfers a clock. A fit corrects for a bus of another width.
    dram_bytes_per_s = 2 * memory_clock_hz * target.typical_bus_bytes
    return Gpu(target.arch, sm_count, l2_bytes, sm_clock_hz, dram_bytes_per_s, constants)

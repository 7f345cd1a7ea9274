"""Tells what is to be predicted, and hands it to the part that knows how."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from powerstudy.errors import PowerstudyError, describe_exception, require_extra
from powerstudy.prediction.calibration import DEFAULT_GPU, Calibration, GpuName, calibration_of
from powerstudy.prediction.context import PREDICTING_FOR
from powerstudy.prediction.result import Prediction
from powerstudy.prediction.scripts.process import script_process
from powerstudy.workloads import Case, Workload

Target = Callable[[], Any] | Case | Workload | str | Path

SCRIPT_TIMEOUT_S = 900.0


def predict(
    launch: Target,
    gpu: GpuName | None = None,
    *,
    arguments: Sequence[str] = (),
    timeout_s: float = SCRIPT_TIMEOUT_S,
) -> Prediction:
    """Power, time and energy of a closure, a workload's case, a Triton script or an ncu profile.

    `gpu` is a shipped study's name or a study's folder: by default `h100`, or the GPU that a profile names.
    A script gets `arguments` as its command line, and is stopped after `timeout_s`.
    """
    jobs = list(predict_each(launch, gpu, arguments=arguments, timeout_s=timeout_s).values())
    if len(jobs) > 1:
        raise PowerstudyError(
            f"{getattr(launch, 'name', launch)} has {len(jobs)} cases, and each has its own prediction.\n"
            "Pass one of the workload's `cases`, or use powerstudy.prediction.predict_each."
        )
    return jobs[0]()


def predict_each(
    target: Target,
    gpu: GpuName | None = None,
    *,
    arguments: Sequence[str] = (),
    timeout_s: float = SCRIPT_TIMEOUT_S,
) -> dict[str, Callable[[], Prediction]]:
    """By name, a function that predicts each case of a workload, file or family. Other targets have one."""
    path = Path(target) if isinstance(target, str | Path) else None
    is_script = path is not None and path.suffix == ".py" and path.is_file() and not _declares_workloads(path)
    if arguments and not is_script:
        raise PowerstudyError(
            f"{target} is not an ordinary script, so it takes no arguments such as {arguments[0]}.\n"
            "Predict one file at a time."
        )
    if path and path.suffix == ".ipynb":
        raise PowerstudyError(
            f"{path} is a notebook.\nCall powerstudy.predict(lambda: ...) in it, or export it as a script."
        )
    if path and path.suffix != ".py" and not path.is_dir() and (path.exists() or path.suffix):
        from powerstudy.prediction.ncu import predict_profile

        return {path.name: partial(predict_profile, path, gpu)}
    require_extra("triton", "Predicting a Triton kernel")
    calibration = calibration_of(DEFAULT_GPU if gpu is None else gpu)
    if path and is_script:
        return {path.name: partial(_predict_script, path, calibration, arguments, timeout_s)}
    if path or isinstance(target, Workload | Case):
        return {case.name: partial(_predict_case, case, calibration) for case in _cases_of(target)}
    return {"launch": partial(_predict_closure, target, calibration)}


def _declares_workloads(path: Path) -> bool:
    try:
        tree = ast.parse(path.read_bytes(), path)
    except (SyntaxError, ValueError) as error:
        raise PowerstudyError(
            f"{path} is not valid Python: {describe_exception(error)}\nFix it, so that Python can run it."
        ) from None
    return any(
        (
            isinstance(node, ast.Attribute)
            and node.attr == "workload"
            and ast.unparse(node.value) in _aliases(tree)
        )
        or (
            isinstance(node, ast.ImportFrom)
            and (node.module or "").split(".")[0] == "powerstudy"
            and any(alias.name == "workload" for alias in node.names)
        )
        for node in ast.walk(tree)
    )


def _aliases(tree: ast.AST) -> set[str]:
    imported = (alias for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names)
    return {alias.asname or alias.name for alias in imported if alias.name == "powerstudy"}


def _cases_of(target: Target) -> Iterator[Case]:
    from powerstudy.workloads.discovery import find_workloads

    if isinstance(target, Case):
        yield target
    else:
        for workload in [target] if isinstance(target, Workload) else find_workloads([str(target)]):
            yield from workload.cases


def _predict_script(
    path: Path, calibration: Calibration, arguments: Sequence[str], timeout_s: float
) -> Prediction:
    with script_process() as run:
        from powerstudy.prediction.scripts.parent import predict_script

        return predict_script(run, path, calibration, arguments, timeout_s)


def _predict_closure(launch: Any, calibration: Calibration) -> Prediction:
    from powerstudy.prediction.simulated import predict_simulated, simulated_gpu
    from powerstudy.simulator.session import profile_launches

    earlier = PREDICTING_FOR.set(calibration.study)
    try:
        profiles = profile_launches(launch, simulated_gpu(calibration))
    finally:
        PREDICTING_FOR.reset(earlier)
    return predict_simulated(
        ", ".join(dict.fromkeys(each.kernel for each in profiles)), profiles, calibration
    )


def _predict_case(case: Case, calibration: Calibration) -> Prediction:
    from powerstudy.simulation.launches import build_case
    from powerstudy.workloads.tensors import tensors_of

    work = build_case(case)
    tensors = sorted(f"{tensor.dtype}{list(tensor.shape)}" for tensor in tensors_of(work))
    same_work = f"{case.workload.family} {tensors} {work.flops} {work.moved_bytes}"
    return replace(_predict_closure(work, calibration), name=case.name, work=same_work)

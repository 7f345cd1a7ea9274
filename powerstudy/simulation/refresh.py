"""Fits a study's timing constants, and fills its `simulated` table, in several processes."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import triton

from powerstudy.errors import WORKLOAD_FAULTS, PowerstudyError, describe_exception
from powerstudy.simulation.gpus import REVISION, SIMULATOR, SIMULATOR_REVISION, fitted_constants, gpu_of
from powerstudy.simulation.launches import profile_case
from powerstudy.simulation.processes import process_pool
from powerstudy.simulator.gpu import Gpu
from powerstudy.simulator.profile import Profile
from powerstudy.simulator.timing.estimate import estimate
from powerstudy.simulator.timing.fitting import Timed, fit_constants
from powerstudy.studies import Study, StudyWriter, load
from powerstudy.workloads.discovery import load_case
from powerstudy.workloads.fingerprint import fingerprint

# For comparing with measurements only. It is no metric: the measured clock would tell a model the power.
AT_MEASURED_CLOCK = "time_at_measured_clock_s"

_WORKER_BYTES = 4 << 30


@dataclass(frozen=True)
class Job:
    case: str
    source: str
    fingerprint: str
    winners: dict[str, str]
    calibrates: bool
    time_s: float
    clock_hz: float


def simulate_study(
    folder: Path, *, jobs: int | None = None, advance: Callable[[float], None] | None = None
) -> dict[str, str]:
    """Simulates every measured case, and gives the reason for each that could not be."""
    with StudyWriter(load(folder).path) as writer:
        return simulate_cases(writer, None, jobs or affordable_jobs(), advance)


def simulate_cases(
    writer: StudyWriter, cases: Collection[str] | None, jobs: int, advance: Callable[[float], None] | None
) -> dict[str, str]:
    """All are simulated anyway if `cases` change the constants. `advance` hears of each case."""
    folder = writer.folder
    study = load(folder)
    unfitted, waiting = gpu_of(folder, study.info, {}), _jobs_of(study)
    _require_same_triton(study)
    named = [job for job in waiting if cases is None or job.case in cases]
    calibrating = [job for job in waiting if job.calibrates]
    if not calibrating or (SIMULATOR in study.info and not any(job.calibrates for job in named)):
        waiting, calibrating = named, []
    reasons: dict[str, str] = {}
    earlier = set(study.tables["simulated"]["case"])
    if not earlier:
        writer.update_info(**{SIMULATOR_REVISION: REVISION})
    with _processes(min(jobs, len(waiting)), folder) as pool:

        def results[Result](
            task: Callable[[Job, Gpu], Result], todo: list[Job], gpu: Gpu
        ) -> Iterator[tuple[Job, Result]]:
            futures = {pool.submit(task, job, gpu): job for job in todo}
            for future in as_completed(futures):
                if advance:
                    advance(len(named) / len(waiting))
                yield futures[future], future.result()

        profiled = list(results(_profile, calibrating, unfitted))
        timed = [
            Timed(launches, job.time_s, job.clock_hz)
            for job, launches in sorted(profiled, key=lambda pair: pair[0].case)
            if not isinstance(launches, str)
        ]
        if timed:
            fitted = {
                "calibration_cases": len(timed),
                "constants": fit_constants(unfitted, timed, pool.map),
            }
            writer.update_info(**{SIMULATOR: fitted})
        gpu = gpu_of(folder, writer.info, fitted_constants(folder, writer.info))
        for job, rows in chain(
            ((job, _rows(launches, job, gpu)) for job, launches in profiled),
            results(_simulate, [job for job in waiting if job not in calibrating], gpu),
        ):
            if isinstance(rows, str):
                reasons[job.case] = rows
            writer.put(job.case, simulated=[] if isinstance(rows, str) else rows)
    if earlier <= {job.case for job in waiting}:
        writer.update_info(**{SIMULATOR_REVISION: REVISION})
    return dict(sorted(reasons.items()))


def affordable_jobs(busy_cores: int = 0) -> int:
    return int(
        min(len(os.sched_getaffinity(0)) - busy_cores, psutil.virtual_memory().available // _WORKER_BYTES)
    )


@contextmanager
def _processes(count: int, folder: Path) -> Iterator[Executor]:
    try:
        with process_pool(max(count, 1)) as pool, warnings.catch_warnings():
            # loky replaces a process whose memory has grown, and no job is lost.
            warnings.filterwarnings("ignore", "A worker stopped")
            yield pool
    except BrokenProcessPool:
        raise PowerstudyError(
            "A process was killed, most likely for lack of memory. The finished cases are saved.\n"
            f"Run `powerstudy simulate {folder} --jobs 1`."
        ) from None


def _jobs_of(study: Study) -> list[Job]:
    known = (
        study.tables["cases"]
        .reindex(columns=["case", "source", "fingerprint", "winners"])
        .dropna(subset="source")
    )
    measured = study.cases.reindex(columns=["case", "role", "time_s", "sm_clock_hz"]).merge(known, on="case")
    return [
        Job(
            row["case"],
            row["source"],
            row["fingerprint"],
            json.loads(row["winners"]) if pd.notna(row["winners"]) else {},
            row["role"] == "calibration",
            row["time_s"],
            row["sm_clock_hz"] if row["sm_clock_hz"] > 0 else study.info["gpu"]["sm_clock_hz"],
        )
        for row in measured.to_dict("records")
    ]


def _rows(launches: list[Profile] | str, job: Job, gpu: Gpu) -> list[dict[str, Any]] | str:
    if isinstance(launches, str):
        return launches
    rows = [each.row(gpu, gpu.sm_clock_hz) for each in launches]
    for row, each in zip(rows, launches, strict=True):
        same = job.clock_hz == gpu.sm_clock_hz
        row[AT_MEASURED_CLOCK] = (
            row["time_s"] if same else estimate(each.replayable, each.reuse, gpu, job.clock_hz).time_s
        )
    return rows


def other_triton(study: Study) -> str | None:
    """The study's Triton, if that is another release than the one installed."""
    recorded: str | None = study.info.get("software", {}).get("triton")
    return recorded if recorded and recorded.split(".")[:2] != triton.__version__.split(".")[:2] else None


def _require_same_triton(study: Study) -> None:
    if recorded := other_triton(study):
        raise PowerstudyError(
            f"{study.path} was measured with Triton {recorded}; {triton.__version__} compiles other code.\n"
            f'Run pip install "triton=={recorded}" to simulate its cases, on a Python that it is built for.'
        )


def _profile(job: Job, gpu: Gpu) -> list[Profile] | str:
    try:
        case = load_case(job.source, job.case)
        if fingerprint(case.workload) != job.fingerprint:
            return "Its code has changed since it was measured. Collect it again."
        return profile_case(case, gpu, job.winners)
    except WORKLOAD_FAULTS as error:
        return describe_exception(error)


def _simulate(job: Job, gpu: Gpu) -> list[dict[str, Any]] | str:
    return _rows(_profile(job, gpu), job, gpu)

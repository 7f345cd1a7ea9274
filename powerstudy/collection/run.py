"""`collect`: gives each station a share of the cases, and orders the stages."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from powerstudy.collection.agenda import Agenda
from powerstudy.collection.conditions import require_same_conditions
from powerstudy.collection.driver import Driver
from powerstudy.collection.hosts import StationHandle, connect
from powerstudy.collection.ledger import Ledger
from powerstudy.collection.plan import choose_cases
from powerstudy.collection.progress import Progress, Status
from powerstudy.errors import PowerstudyError, PowerstudyWarning
from powerstudy.sensors.gpu import start_nvml
from powerstudy.sensors.visibility import Devices
from powerstudy.studies.store import StudyWriter, check_study_folder
from powerstudy.workloads.discovery import find_workloads

DEFAULT_TIMEOUT_S = 180.0
# ncu and the program under it.
CORES_OF_NCU = 2
# The load, the sampler and this process, and as many again for the threads that share their cores.
CORES_OF_METER = 6


@dataclass
class Summary:
    study: str
    cases: int = 0
    measured: int = 0
    counted: int = 0
    # Reasons by case.
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    incomplete: dict[str, str] = field(default_factory=dict)
    unsimulated: dict[str, str] = field(default_factory=dict)
    wall_s: float = 0.0


def collect(
    targets: Sequence[str | Path] = (),
    *,
    out: str | Path,
    quick: bool = False,
    repeats: int = 1,
    counters: bool = True,
    simulate: bool = True,
    devices: Devices = 0,
    scheduler: str | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    on_progress: Callable[[Status], None] = lambda status: None,
) -> Summary:
    """Measure what the study at `out` still lacks of the targets' cases; by default, of the suite's."""
    started_s, folder = time.monotonic(), Path(out)
    if repeats < 1 or not timeout_s > 0:
        raise PowerstudyError("The repeats and the timeout must be positive.")
    check_study_folder(folder)
    if scheduler is None:
        # Before the seconds that loading workloads takes, and whether or not torch is installed.
        start_nvml()
    cases = choose_cases(find_workloads(targets), quick)
    with (
        ThreadPoolExecutor(1024) as threads,
        connect(devices, scheduler, timeout_s) as stations,
        StudyWriter(folder) as writer,
    ):
        if writer.info and "boards" not in writer.info:
            raise PowerstudyError(
                f"{folder} is an imported study, and was left as it is.\nChoose a new folder."
            )
        for station in stations:
            require_same_conditions(folder, writer.info or stations[0].description, station.description)
        ledger = Ledger(writer, cases)
        ncu_version = (
            _working_ncu(stations[0]) if counters and any(map(ledger.lacks_counters, ledger.rows)) else None
        )
        agenda = Agenda(ledger, repeats, ncu_version is not None, simulate)
        driver = Driver(writer, ledger, agenda, Progress(agenda.totals, on_progress), ncu_version)
        unsimulated = _run_stages(driver, stations, threads)
    return Summary(
        str(folder),
        len(cases),
        measured=sum(ledger.measurements(name) > 0 for name in ledger.rows),
        counted=sum(ledger.is_open(name) and not ledger.lacks_counters(name) for name in ledger.rows),
        failed=ledger.reasons("failed"),
        skipped=ledger.reasons("skipped"),
        incomplete=driver.incomplete,
        unsimulated={name: reason for name, reason in unsimulated.items() if ledger.lacks_simulation(name)},
        wall_s=time.monotonic() - started_s,
    )


def _working_ncu(station: StationHandle) -> str | None:
    """Its version."""
    obstacle, version = station("probe_ncu")
    if obstacle:
        message = f"{obstacle}\nGoing on without counters. The same command adds them once ncu works."
        warnings.warn(message, PowerstudyWarning, stacklevel=3)
    return None if obstacle else version or "unknown"


def _run_stages(driver: Driver, stations: list[StationHandle], threads: ThreadPoolExecutor) -> dict[str, str]:
    """Gives the reason for each case that could not be simulated."""
    names = driver.agenda.on_gpu
    shares = [
        (station, names[index :: len(stations)]) for index, station in enumerate(stations[: len(names)])
    ]
    try:
        measuring = [threads.submit(driver.measure, *share) for share in shares]
        with _warming_simulator(driver, CORES_OF_METER * len(shares)):
            # One station's fault leaves the others to finish.
            profiling = [
                threads.submit(driver.profile, *share)
                for share, future in zip(shares, measuring, strict=True)
                if not future.exception()
            ]
        # Only now: busy cores would slow a load that the host feeds, but not a kernel that is profiled.
        busy_cores = CORES_OF_NCU * len(profiling) * bool(driver.agenda.uncounted)
        unsimulated = _simulate(driver, busy_cores) if len(profiling) == len(measuring) else {}
        wait(profiling)
    finally:
        driver.stopped.set()
    for future in (*measuring, *profiling):
        future.result()
    return unsimulated


def _warming_simulator(driver: Driver, busy_cores: int) -> AbstractContextManager[None]:
    """A short collection would otherwise end by waiting for numba."""
    if not driver.agenda.unsimulated or len(os.sched_getaffinity(0)) <= busy_cores:
        return nullcontext()
    from powerstudy.simulation.warming import warming_in_background

    return warming_in_background()


def _simulate(driver: Driver, busy_cores: int) -> dict[str, str]:
    ledger = driver.ledger
    names = {
        name
        for name in driver.agenda.unsimulated
        if ledger.measurements(name) and ledger.lacks_simulation(name)
    }
    if not names:
        return {}
    from powerstudy.simulation.refresh import affordable_jobs, simulate_cases

    try:
        return simulate_cases(
            driver.writer, names, affordable_jobs(busy_cores), partial(driver.progress.advance, "simulating")
        )
    except PowerstudyError as error:
        message = f"{error}\nThe study is whole but for the simulator's columns."
        warnings.warn(message, PowerstudyWarning, stacklevel=4)
        return {}

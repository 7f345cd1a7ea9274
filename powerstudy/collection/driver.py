"""Takes a station through the stages with its share of the cases, and saves each result."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from powerstudy.collection.agenda import Agenda
from powerstudy.collection.conditions import METHOD, require_same_conditions
from powerstudy.collection.counting import BATCH_CASES, Batch
from powerstudy.collection.hosts import StationHandle
from powerstudy.collection.ledger import Ledger
from powerstudy.collection.plan import shuffled
from powerstudy.collection.progress import Progress
from powerstudy.collection.worker import Failure
from powerstudy.errors import PowerstudyError
from powerstudy.profiler.counters import RUN_COUNT
from powerstudy.studies.store import StudyWriter


class _Stopped(Exception):
    pass


@dataclass
class Driver:
    """One for all stations, each of which has a thread."""

    writer: StudyWriter
    ledger: Ledger
    agenda: Agenda
    progress: Progress
    ncu_version: str | None
    # Why a measured case lacks a later stage.
    incomplete: dict[str, str] = field(default_factory=dict)
    stopped: threading.Event = field(default_factory=threading.Event)
    _info_lock: threading.Lock = field(default_factory=threading.Lock)

    def measure(self, station: StationHandle, names: list[str]) -> None:
        self._compile(station, names)
        self._join_study(station)
        # Repeats are whole rounds apart, so that their spread includes the board's drift.
        for round_ in range(self.agenda.repeats):
            for name in shuffled([name for name in names if self.agenda.owed(name)], seed=round_):
                self._measure(station, name)

    def profile(self, station: StationHandle, names: list[str]) -> None:
        """The stages that busy cores do not disturb: torch.profiler and ncu."""
        if not self.agenda.uncounted.isdisjoint(names):
            for run in range(RUN_COUNT):
                station("start_ncu", run)
        for name in filter(self.ledger.lacks_launches, names):
            reply = self._run(station, "list_launches", self.ledger.ticket(name))
            if isinstance(reply, Failure):
                self.incomplete[name] = f"under torch.profiler, {reply.reason}"
            else:
                self.ledger.save_launches(name, *reply)
            self.progress.advance("listing launches")
        station("release")
        self._count(station, [name for name in names if name in self.agenda.uncounted])

    def _count(self, station: StationHandle, names: list[str]) -> None:
        ready = [
            name
            for name in names
            if self.ledger.lacks_counters(name) and not self.ledger.lacks_launches(name)
        ]
        if names:
            self.progress.advance("counting", len(names) - len(ready))
        # Every batch has new processes, which would each load these workloads' libraries again.
        ready.sort(key=self.ledger.slow_to_start.__contains__)
        batches = math.ceil(len(ready) / BATCH_CASES)
        # ncu takes seconds to print a batch, in which the GPU goes on with the next.
        with ThreadPoolExecutor(1) as saver:
            saving = saver.submit(dict[str, str])
            for number in range(batches):
                part = ready[number * len(ready) // batches : (number + 1) * len(ready) // batches]
                batch = Batch(station, self.ledger, part)
                batch.count(more=number + 1 < batches, advance=self._advance_counting)
                self.incomplete |= saving.result()
                saving = saver.submit(batch.save)
            self.incomplete |= saving.result()

    def _compile(self, station: StationHandle, names: list[str]) -> None:
        slowest_first = sorted(names, key=self.ledger.slow_to_start.__contains__, reverse=True)
        station("start_compiling", [self.ledger.ticket(name) for name in slowest_first])
        left = len(names)
        while left:
            left, before = station("wait_for_compilers", 0.25), left
            self.progress.advance("compiling", before - left)

    def _join_study(self, station: StationHandle) -> None:
        reply = station("measure_references")
        if isinstance(reply, Failure):
            raise PowerstudyError(
                reply.reason if reply.status == "fatal" else f"Measuring failed: {reply.reason}"
            )
        description = station.description
        own_software = {"ncu": self.ncu_version, "powerstudy": _own_version()}
        found = {
            "gpu": {**description["gpu"], **reply["gpu"]},
            "software": {**description["software"], **reply["software"], **own_software},
        }
        with self._info_lock:
            info = self.writer.info
            require_same_conditions(self.writer.folder, info, found)
            known_software = {name: value for name, value in info.get("software", {}).items() if value}
            self.writer.update_info(
                gpu=info.get("gpu", found["gpu"]),
                software={**found["software"], **known_software},
                # Power is stated as the first board would draw it.
                boards=list(dict.fromkeys([*info.get("boards", ()), description["board"]])),
                method=METHOD,
            )
        self.ledger.save_references(description["board"], reply["rows"])

    def _measure(self, station: StationHandle, name: str) -> None:
        owed = self.agenda.owed(name)
        reply = self._run(station, "measure_power", self.ledger.ticket(name))
        if not isinstance(reply, Failure):
            row, facts, tensors = reply
            require_same_conditions(
                self.writer.folder, self.writer.info, {"gpu": {"power_limit_w": row["power_limit_w"]}}
            )
            self.ledger.save_power(name, {**row, "board": station.description["board"]}, facts, tensors)
        elif self.ledger.measurements(name):
            self.incomplete[name] = f"on a repeat, {reply.reason}"
        else:
            self.ledger.save_failure(name, reply)
        self.progress.advance("measuring", max(owed - self.agenda.owed(name), 1))

    def _advance_counting(self, cases: float) -> None:
        if self.stopped.is_set():
            raise _Stopped
        self.progress.advance("counting", cases)

    def _run(self, station: StationHandle, task: str, *arguments: object) -> Any:
        reply = station("run", task, *arguments)
        # An interrupt kills the workers, which is no fault of the case.
        if self.stopped.is_set():
            raise _Stopped
        if isinstance(reply, Failure) and reply.status == "fatal":
            raise PowerstudyError(f"{reply.reason} The same command then resumes.")
        return reply


def _own_version() -> str | None:
    try:
        return version("powerstudy")
    except PackageNotFoundError:
        return None

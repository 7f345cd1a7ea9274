"""One GPU and its worker processes, on the machine that holds it."""

import os
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from powerstudy.collection.plan import Ticket
from powerstudy.collection.worker import Failure, Worker
from powerstudy.errors import PowerstudyError
from powerstudy.profiler import ncu
from powerstudy.profiler.counters import metrics_by_run
from powerstudy.sensors.gpu import Gpu
from powerstudy.sensors.visibility import Devices, select_devices

REFERENCES_TIMEOUT_S = 300.0
MOST_COMPILERS = 15
# A process takes seconds to start, and holds a context and a case's tensors on the GPU.
CASES_PER_COMPILER = 4
COMPILER_BYTES = 3 * 2**30


class Station:
    def __init__(self, name: str, gpu: Gpu, timeout_s: float, cores: int) -> None:
        self._name, self._gpu, self._timeout_s, self._cores = name, gpu, timeout_s, cores
        self._environment = {"CUDA_VISIBLE_DEVICES": name, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        self._workers: list[Worker] = []
        self._closed = False
        self._measuring: Worker | None = None
        self._compilers: list[threading.Thread] = []
        self._uncompiled: deque[Ticket] = deque()
        self._logs = tempfile.TemporaryDirectory(prefix="powerstudy-")
        # By run of ncu: the process that counts next, and the file that it prints to.
        self._counting: dict[int, tuple[Worker, Path]] = {}
        # The same of runs that have left the GPU, by the name of the file.
        self._printing: dict[str, tuple[Worker, Path]] = {}

    @cached_property
    def _ncu_runs(self) -> tuple[tuple[str, ...], ...]:
        return metrics_by_run(ncu.offered_counters(self._name))

    def describe(self) -> dict[str, Any]:
        gpu = self._gpu
        return {"board": gpu.board, "gpu": gpu.properties(), "software": {"driver": gpu.driver_version()}}

    def probe_ncu(self) -> tuple[str | None, str | None]:
        """What keeps ncu from counting, or else its version."""
        obstacle = ncu.ncu_obstacle(self._name)
        return obstacle, None if obstacle else ncu.ncu_version()

    def start_compiling(self, tickets: Sequence[Ticket]) -> None:
        """Run each case once, several at a time. Failures count only later, with the GPU to itself."""
        self._measuring = self._start_worker()
        room = (self._gpu.free_memory_bytes() or 2 * COMPILER_BYTES) // COMPILER_BYTES
        count = min(MOST_COMPILERS, self._cores, room, len(tickets) // CASES_PER_COMPILER)
        if count > 1:
            self._uncompiled.extend(tickets)
            self._compilers = [threading.Thread(target=self._compile, daemon=True) for _ in range(count)]
        for thread in self._compilers:
            thread.start()

    def wait_for_compilers(self, timeout_s: float) -> int:
        """How many cases are left."""
        if running := [thread for thread in self._compilers if thread.is_alive()]:
            running[0].join(timeout_s)
        running = [thread for thread in running if thread.is_alive()]
        return len(self._uncompiled) + len(running) if running else 0

    def measure_references(self) -> Any:
        return self._run(REFERENCES_TIMEOUT_S, "measure_references")

    def run(self, task: str, *arguments: object) -> Any:
        return self._run(self._timeout_s, task, *arguments)

    def _run(self, timeout_s: float, task: str, *arguments: object) -> Any:
        worker = self._measuring = self._measuring or self._start_worker()
        reply = worker.call(timeout_s, task, *arguments)
        if isinstance(reply, Failure) and reply.worker_lost:
            self.release()
        return reply

    def release(self) -> None:
        """End the measuring process, whose profiler would stand in ncu's way."""
        if self._measuring:
            self._measuring.kill()
        self._measuring = None

    def start_ncu(self, run: int) -> None:
        """Ahead of its turn: it touches the GPU only when it is given a case."""
        if run not in self._counting:
            log = Path(self._logs.name, f"{len(self._workers)}.csv")
            self._counting[run] = (
                self._start_worker(ncu.ncu_command(self._ncu_runs[run], log), LC_ALL="C"),
                log,
            )

    def count(self, run: int, ticket: Ticket, number: int, launches: int) -> Failure | None:
        self.start_ncu(run)
        reply: Failure | None = self._counting[run][0].call(
            self._timeout_s + launches, "mark_for_ncu", ticket, number
        )
        return reply

    def end_ncu(self, run: int) -> str:
        """Frees the GPU, and gives the key for `read_ncu`."""
        worker, log = self._counting.pop(run)
        worker.leave_gpu()
        self._printing[log.name] = worker, log
        return log.name

    def read_ncu(self, run: int, key: str) -> dict[int, list[dict[Any, Any]]]:
        worker, log = self._printing.pop(key)
        worker.finish()
        counters = ncu.counters_by_range(log, self._ncu_runs[run])
        log.unlink(missing_ok=True)
        return counters

    def close(self) -> None:
        self._closed = True
        self._uncompiled.clear()
        for worker in self._workers:
            worker.kill()
        self._logs.cleanup()

    def _start_worker(self, wrapper: Sequence[str] = (), **environment: str) -> Worker:
        if self._closed:
            raise PowerstudyError("The collection was stopped.")
        self._workers.append(worker := Worker({**self._environment, **environment}, wrapper))
        return worker

    def _compile(self) -> None:
        with suppress(PowerstudyError, OSError):
            while self._uncompiled:
                worker = self._start_worker(OMP_NUM_THREADS="1")
                with suppress(IndexError):
                    while not getattr(
                        worker.call(self._timeout_s, "warm_up", self._uncompiled.popleft()),
                        "worker_lost",
                        False,
                    ):
                        pass
                worker.kill()


# Functions of a module, so that any executor can send them to the process that holds the stations.
_stations: dict[str, Station] = {}


def open_stations(collection: str, devices: Devices, timeout_s: float) -> dict[str, dict[str, Any]]:
    """Each station's description, by the key that `call_station` takes."""
    selected = select_devices(devices)
    cores = max(len(os.sched_getaffinity(0)) // len(selected), 1)
    opened = {f"{collection}/{gpu.board}": Station(name, gpu, timeout_s, cores) for name, gpu in selected}
    _stations.update(opened)
    return {key: station.describe() for key, station in opened.items()}


def call_station(key: str, method: str, *arguments: object) -> Any:
    if key not in _stations:
        raise PowerstudyError("A cluster worker was restarted.\nRun the same command again to resume.")
    return getattr(_stations[key], method)(*arguments)


def close_stations(collection: str) -> None:
    for key in [key for key in _stations if key.startswith(collection)]:
        _stations.pop(key).close()

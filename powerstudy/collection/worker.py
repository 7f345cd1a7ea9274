"""A process that runs workloads, so that a crash, a hang or a corrupt CUDA context harms nothing."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import psutil

from powerstudy.errors import PowerstudyError

START_TIMEOUT_S = 300
# ncu prints its results when the program has ended.
EXIT_TIMEOUT_S = 300


@dataclass(frozen=True)
class Failure:
    """`skipped` and `failed` concern one case. `fatal` would meet every case, so it ends the collection."""

    status: Literal["skipped", "failed", "fatal"]
    reason: str
    worker_lost: bool = False


class Worker:
    """Starts at once and connects on the first call, so that torch's import can overlap other work."""

    def __init__(self, environment: Mapping[str, str], wrapper: Sequence[str] = ()) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="powerstudy-")
        self._output = Path(self._folder.name, "output")
        address = str(Path(self._folder.name, "socket"))
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address)
        self._listener.listen()
        self._connection: Connection | None = None
        self._python_id: int | None = None
        search_path = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [*wrapper, sys.executable, "-P", str(Path(__file__).with_name("serving.py")), address],
                env={**os.environ, "PYTHONPATH": search_path, **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def call(self, timeout_s: float, task: str, *arguments: object) -> Any:
        """The result of a function of `tasks`, or a Failure."""
        connection = self._connection or self._connect()
        try:
            connection.send((task, arguments))
            if connection.poll(timeout_s):
                return connection.recv()
            reason = f"no result after {timeout_s:g} s; if it is only slow, raise --timeout"
        except (EOFError, OSError):
            reason = f"its process died{self._last_words()}"
        # Only Python: ncu then still prints what it has counted.
        with suppress(ProcessLookupError):
            assert self._python_id
            os.kill(self._python_id, signal.SIGKILL)
        return Failure("failed", reason, worker_lost=True)

    def leave_gpu(self) -> None:
        """Let Python end by itself. A wrapper may go on."""
        if self._connection:
            with suppress(OSError, psutil.Error):
                python = psutil.Process(self._python_id)
                self._connection.send(None)
                python.wait(EXIT_TIMEOUT_S)

    def finish(self) -> None:
        """Wait for the wrapper, after `leave_gpu`."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT_S if self._connection else 0)
        self.kill()

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._listener.close()
        self._folder.cleanup()

    def _connect(self) -> Connection:
        self._listener.settimeout(0.1)
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while self._process.poll() is None and time.monotonic() < deadline_s:
            with suppress(TimeoutError):
                accepted = self._listener.accept()[0]
                accepted.setblocking(True)
                self._connection = Connection(accepted.detach())
                self._python_id = self._connection.recv()
                return self._connection
        raise PowerstudyError(
            f"A worker process did not start{self._last_words()}.\nCheck that `import torch, triton` works."
        )

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        words = [signal.Signals(-status).name if status < 0 else f"exit status {status}"] if status else []
        with suppress(FileNotFoundError):
            words += self._output.read_bytes()[-300:].decode(errors="replace").strip().splitlines()[-1:]
        return f" ({': '.join(words)})" if words else ""

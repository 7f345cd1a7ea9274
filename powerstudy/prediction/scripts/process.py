"""Starts the process that runs a script, and talks to it."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from powerstudy.errors import PowerstudyError

if TYPE_CHECKING:
    from powerstudy.prediction.scripts.record import Record, Request

# For the child's imports, and for it to save its record once its own alarm has stopped the script.
_GRACE_S = 60
_STDERR = 2


@contextmanager
def script_process() -> Iterator[Callable[["Request"], "Record"]]:
    """It starts at once and waits for its one request, so that its imports overlap the caller's."""
    search_path = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])]
    environment = {
        **os.environ,
        "CUDA_VISIBLE_DEVICES": "",
        "MPLBACKEND": "Agg",
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
    }
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "record")
        command = [sys.executable, "-P", "-m", f"{__package__}.child", str(answer)]
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=_STDERR) as child:
            try:
                yield partial(_ask, child, answer)
            finally:
                child.kill()


def _ask(child: "subprocess.Popen[bytes]", answer: Path, request: "Request") -> "Record":
    try:
        child.communicate(pickle.dumps(request), request.timeout_s + _GRACE_S)
    except subprocess.TimeoutExpired:
        raise PowerstudyError(
            f"{request.script} did not end in {request.timeout_s:g} s.\nRaise --timeout, or shrink it."
        ) from None
    if not answer.exists():
        raise PowerstudyError(
            f"The process that ran {request.script} ended early, with status {child.returncode}.\n"
            "If it ran out of memory, use smaller sizes: the GPU's tensors are held in the host's."
        )
    record: Record = pickle.loads(answer.read_bytes())
    return record

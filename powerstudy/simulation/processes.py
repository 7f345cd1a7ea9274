"""The processes in which the simulator works."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from joblib.externals.loky import ProcessPoolExecutor

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """They are killed when the block ends."""
    # Unlike the standard library's, these processes do not run the caller's script again.
    pool = ProcessPoolExecutor(count, env=_ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)

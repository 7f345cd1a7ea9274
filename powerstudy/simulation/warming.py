"""Has numba compile the simulator, which takes a quarter of a minute once on a machine."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import triton
import triton.language as tl

from powerstudy.simulation.launches import simulate
from powerstudy.simulation.processes import process_pool


@contextmanager
def warming_in_background() -> Iterator[None]:
    """In a process of its own, which ends with the block. If it fails, the first simulation says why."""
    with process_pool(1) as pool:
        pool.submit(warm_simulator)
        yield


def warm_simulator() -> None:
    values = torch.ones(2**20)
    simulate(lambda: _row_sums_kernel[(2**10,)](values))


@triton.jit
def _row_sums_kernel(values: tl.tensor) -> None:
    row = values + 1024 * tl.program_id(0)
    tl.store(row, tl.sum(tl.load(row + tl.arange(0, 1024))))

"""What a worker process does with a case. Arguments and results are plain data."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import triton

from powerstudy.collection.plan import Ticket
from powerstudy.collection.references import reference_load
from powerstudy.measurement.meter import Measurement, measure, meter_of
from powerstudy.profiler.autotuning import same_winners
from powerstudy.profiler.launches import profile_launches
from powerstudy.profiler.ncu import RANGE_PREFIX
from powerstudy.workloads import Work
from powerstudy.workloads.discovery import load_case
from powerstudy.workloads.tensors import tensors_of
from powerstudy.workloads.values import describe_values, sample_bytes


def warm_up(ticket: Ticket) -> None:
    """Fills the compilers' caches on disk."""
    with _warm(ticket):
        pass


def measure_references() -> dict[str, Any]:
    """Fixed loads that compare boards and reveal the clocks, and what only CUDA knows of the GPU."""
    rows, clocks_locked = [], False
    for case in reference_load.cases:
        rows.append({"reference": case.name, **_row(measure(case.build("cuda")))})
        properties = torch.cuda.get_device_properties(0)
        clocks_locked |= meter_of(str(properties.uuid)).gpu.clocks_locked()
    return {
        "rows": rows,
        "gpu": {
            "sm_count": properties.multi_processor_count,
            "l2_bytes": properties.L2_cache_size,
            "sm_clock_hz": rows[0]["sm_clock_hz"],
            "memory_clock_hz": rows[0]["memory_clock_hz"],
            "clocks_locked": clocks_locked,
        },
        "software": {
            "cuda": torch.version.cuda,
            "torch": str(torch.__version__),
            "triton": triton.__version__,
        },
    }


def measure_power(ticket: Ticket) -> tuple[dict[str, Any], dict[str, Any], list[dict[str, Any]]]:
    """The measurement's row, what the case's row gains, and a row per tensor."""
    with _warm(ticket, calls=0) as work:
        tensors = [tensor for tensor in tensors_of(work.launch) if tensor.is_cuda]
        before = [sample_bytes(tensor) for tensor in tensors]
        measurement = measure(work.launch, device=0)
    # After thousands of calls, so that values which drift are seen as they were measured.
    described = [describe_values(*pair) for pair in zip(tensors, before, strict=True)]
    facts = {"flops": work.flops, "moved_bytes": work.moved_bytes, "winners": ticket.winners}
    return _row(measurement), facts, described


def list_launches(ticket: Ticket) -> tuple[list[dict[Any, Any]], dict[str, float]]:
    with _warm(ticket) as work:
        return profile_launches(work.launch)


def mark_for_ncu(ticket: Ticket, number: int) -> None:
    # ncu saves and restores all memory that the process holds, for each pass.
    torch.cuda.empty_cache()
    with _warm(ticket) as work:
        # A start/end range, since autograd launches backward kernels from another thread.
        marker = torch.cuda.nvtx.range_start(f"{RANGE_PREFIX}{number}")
        torch.cuda.profiler.start()
        try:
            work()
            torch.cuda.synchronize()
        finally:
            torch.cuda.profiler.stop()
            torch.cuda.nvtx.range_end(marker)


@contextmanager
def _warm(ticket: Ticket, calls: int = 2) -> Iterator[Work]:
    case = load_case(ticket.source, ticket.case)
    # Users' workloads then draw the same inputs in every process.
    torch.manual_seed(0)
    with same_winners(ticket.winners):
        work = case.build("cuda")
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        yield work


def _row(measurement: Measurement) -> dict[str, Any]:
    row = dataclasses.asdict(measurement)
    del row["energy_j"], row["dynamic_power_w"]
    row["sensor"] = row.pop("source")
    return {**row, "throttle_reasons": ",".join(measurement.throttle_reasons)}

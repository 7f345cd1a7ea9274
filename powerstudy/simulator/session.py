"""One call of a closure: its launches in order, on one memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from triton.errors import TritonError

from powerstudy.errors import PowerstudyError, describe_exception
from powerstudy.simulator.backlog import Backlog, Deferred, naming, run_in_full
from powerstudy.simulator.binding import bind
from powerstudy.simulator.caches.l1 import l1_misses
from powerstudy.simulator.caches.reuse import reuse_of
from powerstudy.simulator.caches.streams import Requests, requests_of
from powerstudy.simulator.capture import Launch, capture
from powerstudy.simulator.counters import Counts
from powerstudy.simulator.dataflow import dataflow_of
from powerstudy.simulator.gpu import Gpu
from powerstudy.simulator.host import unwatched, watched
from powerstudy.simulator.machine import Binding
from powerstudy.simulator.memory import GlobalMemory, HostCopies, Unwritten
from powerstudy.simulator.profile import Profile
from powerstudy.simulator.program import Program, load_program
from powerstudy.simulator.targets import WARP_SIZE, find_target
from powerstudy.simulator.timing.code import code_of
from powerstudy.simulator.timing.estimate import Replayable, estimate
from powerstudy.simulator.timing.paths import paths_of
from powerstudy.simulator.timing.schedule import schedule
from powerstudy.simulator.tracing.sampling import Sample, sample_launch
from powerstudy.simulator.tracing.slices import Slices
from powerstudy.simulator.tracing.values import Values, watch_values
from powerstudy.workloads.tensors import tensors_of

Closure = Callable[[], Any]


def profile_launches(launch: Closure, gpu: Gpu, host_copies: HostCopies | None = None) -> list[Profile]:
    """Leaves the caller's tensors as they were."""
    session = _Session(_memory_of(launch, host_copies), gpu)
    with (
        session.memory.borrowed(),
        capture(
            gpu.arch,
            sm_count=gpu.sm_count,
            on_launch=session.trace,
            benchmark=session.benchmark,
            tuning_key=gpu,
        ),
        watched(session.current),
    ):
        _call(launch)
    if not session.traced:
        raise PowerstudyError(
            "The closure launched no Triton kernel.\nPass one such as `lambda: kernel[grid](...)`."
        )
    return _profiles(session.traced, gpu)


def profile_alone(
    launch: Launch, gpu: Gpu, reachable: object = (), *, timing_only: bool = False
) -> tuple[Profile, GlobalMemory]:
    """One captured launch, run back to back with itself, and the memory that it was sampled on."""
    session = _Session(_memory_of(lambda: reachable), gpu, timing_only)
    session.trace(launch)
    return _profiles(session.traced, gpu)[0], session.memory


def execute(launch: Closure, arch: int = 90) -> Any:
    """Computes every value of every launch, as a GPU would, into the closure's own CPU tensors."""
    memory, sm_count = _memory_of(launch), find_target(arch).typical_sm_count

    def run(each: Launch) -> None:
        with naming(each.kernel):
            binding = bind(each, memory)
        if any(
            buffer.storage is not None and buffer.storage.device.type != "cpu"
            for buffer in binding.pointers.values()
        ):
            raise PowerstudyError(
                f"{each.kernel} has tensors that are not on the CPU.\nMove them there to execute it."
            )
        run_in_full(binding, sm_count * each.resident_blocks)

    with capture(arch, on_launch=run):
        return _call(launch)


def _call(launch: Closure) -> Any:
    if not callable(launch):
        raise PowerstudyError(
            f"A launch is a closure, not {type(launch).__name__}.\nPass `lambda: kernel[grid](...)`."
        )
    try:
        return launch()
    except TritonError as error:
        raise PowerstudyError(
            f"Triton refuses the kernel: {describe_exception(error)}\nFix it, and run again."
        ) from error


def _memory_of(launch: Closure, host_copies: HostCopies | None = None) -> GlobalMemory:
    """A kernel may reach the closure's other tensors too, through a table of pointers."""
    memory = GlobalMemory(host_copies)
    for tensor in tensors_of(launch):
        memory.buffer_of(tensor)
    return memory


@dataclass(frozen=True, eq=False)
class _Traced:
    launch: Launch
    counts: dict[str, float]
    replayable: Replayable
    requests: Requests


def _profiles(launches: list[_Traced], gpu: Gpu) -> list[Profile]:
    reuses = reuse_of(
        [each.requests for each in launches],
        [each.replayable.traffic.writes for each in launches],
        find_target(gpu.arch),
        gpu.sm_count,
    )
    return [
        Profile(each.launch.cubin, each.launch.source, each.counts, each.replayable, reuse)
        for each, reuse in zip(launches, reuses, strict=True)
    ]


class _Session:
    def __init__(self, memory: GlobalMemory, gpu: Gpu, tuning: bool = False) -> None:
        self.memory, self.traced = memory, list[_Traced]()
        self._gpu, self._backlog, self._tuning = gpu, Backlog(), tuning
        self._values: dict[object, Values] = {}

    def trace(self, launch: Launch) -> None:
        with unwatched(), naming(launch.kernel):
            binding, program = bind(launch, self.memory), load_program(launch.cubin)
            slots = self._gpu.sm_count * launch.resident_blocks
            sample = self._sample(program, binding, slots)
            self.traced.append(traced := self._count(program, binding, sample, slots))
            if not self._tuning:
                slices = Slices(flow := dataflow_of(program), binding)
                reads, writes = slices.touched_by(flow.global_reads), slices.touched_by(flow.global_writes)
                self._backlog.add(Deferred(binding, slots, reads, writes, traced.counts["warp_instructions"]))

    def benchmark(self, candidate: Closure) -> float:
        """The simulated time of one of `triton.autotune`'s candidates, which leaves no other mark."""
        earlier, self.traced, self._tuning = self.traced, [], True
        try:
            candidate()
            gpu = self._gpu
            return sum(
                estimate(each.replayable, each.reuse, gpu, gpu.sm_clock_hz).time_s
                for each in _profiles(self.traced, gpu)
            )
        finally:
            self.traced, self._tuning = earlier, False

    def current(self, tensor: torch.Tensor) -> torch.Tensor:
        """On the CPU, with the values that the launches so far would have left in it."""
        if (buffer := self.memory.buffer_of(tensor)).unwritten:
            self._backlog.write(buffer)
        if tensor.is_cpu:
            return tensor
        raw = torch.from_numpy(buffer.cells.data).untyped_storage()
        blank = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return blank.set_(raw, tensor.storage_offset(), tensor.shape, tensor.stride()).clone()

    def _sample(self, program: Program, binding: Binding, slots: int) -> Sample:
        while True:
            try:
                return sample_launch(dataflow_of(program), binding, slots)
            except Unwritten as needed:
                self._backlog.write(needed.buffer)

    def _count(self, program: Program, binding: Binding, sample: Sample, slots: int) -> _Traced:
        launch, gpu = binding.launch, self._gpu
        target, resident, per_sm = (
            launch.target,
            launch.resident_blocks,
            -(-launch.block_count // gpu.sm_count),
        )
        misses = l1_misses(
            program, sample.traces, target.l1_bytes(resident * binding.shared_bytes), resident, per_sm
        )
        # Offsets that merely pass through shared memory on their way to another layout are no data.
        flow = dataflow_of(program)
        indirect = flow.indirect & (flow.indirect.any() and Slices(flow, binding).reads_data)
        counts, code = Counts(program, sample, misses, indirect), code_of(program, gpu.arch)
        key = (program, *(buffer for buffer in binding.pointers.values() if buffer.storage is not None))
        if key not in self._values and not self._tuning:
            heaviest = np.argsort(sample.weights * counts.lengths, kind="stable")[-2:]
            self._values[key] = watch_values(
                program, binding, np.array([sample.traces[each].block for each in heaviest])
            )
        metrics = {
            "launch_count": 1,
            "block_count": launch.block_count,
            "thread_count": launch.block_count * launch.warps * WARP_SIZE,
            "threads_per_block": launch.warps * WARP_SIZE,
            "registers_per_thread": launch.registers,
            "shared_bytes_per_block": launch.shared_bytes,
            "estimated_occupancy_pct": 100
            * min(resident, launch.block_count / gpu.sm_count)
            * launch.warps
            / target.warps_per_sm,
            **({} if self._tuning else counts.metrics(self._values[key])),
        }
        replayable = Replayable(
            code,
            paths_of(code, sample.traces),
            schedule(sample, counts.lengths, launch.block_count, gpu.sm_count, resident),
            counts.traffic,
            counts.lengths,
            counts.executions,
            target.warps_per_sm,
        )
        return _Traced(
            launch, metrics, replayable, requests_of(binding, sample, misses.shares, indirect, slots)
        )

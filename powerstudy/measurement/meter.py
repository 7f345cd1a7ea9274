"""`measure`: the power, time and energy of one call of a closure, when it runs back to back."""

import math
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from powerstudy.errors import PowerstudyError, require_extra
from powerstudy.measurement.averages import AVERAGES_VALID_S, Averages
from powerstudy.measurement.idle import idle_power_w
from powerstudy.measurement.polling import Poller
from powerstudy.measurement.steady import Run, estimate
from powerstudy.sensors.gpu import Gpu, GpuState, start_nvml
from powerstudy.sensors.protocol import Sample, SensorFault
from powerstudy.sensors.sharing import require_alone, require_quiet
from powerstudy.sensors.sources import Source, working_sources
from powerstudy.sensors.visibility import gpu_of_cuda_uuid

if TYPE_CHECKING:
    from powerstudy.measurement.loads import Launch, Load

POLL_S = 0.005


@dataclass(frozen=True)
class Measurement:
    """Power is the whole board's. A reading that the GPU does not offer is None."""

    power_w: float
    time_s: float
    energy_j: float
    # One standard deviation.
    power_uncertainty_w: float
    idle_power_w: float
    dynamic_power_w: float
    # Its sensor averages over a second, so a shorter run leaves it unknown.
    memory_power_w: float | None
    # The part of `power_w` that corrects for the die's temperature.
    warming_w: float
    temperature_c: float | None
    sm_clock_hz: float | None
    memory_clock_hz: float | None
    throttle_reasons: tuple[str, ...]
    power_limited: bool
    power_limit_w: float | None
    # False if power was still moving when we gave up; the uncertainty then includes the drift.
    steady: bool
    source: str
    graph: bool
    gpu_idle_share: float | None
    window_start_s: float
    window_end_s: float
    # From the start of the load.
    sample_times_s: tuple[float, ...] = field(repr=False)
    sample_powers_w: tuple[float, ...] = field(repr=False)


def measure(
    launch: "Launch", *, device: int | None = None, graph: bool = True, shortest_s: float = 0.0
) -> Measurement:
    """Call `launch` back to back until the GPU's power is steady.

    `device` defaults to that of the closure's tensors. With `graph=False` the closure is called, not
    replayed, so its time on the host counts. `shortest_s` asks for a longer run.
    """
    if not callable(launch):
        raise PowerstudyError("measure needs a function to call, such as `lambda: kernel[grid](x, y)`.")
    start_nvml()
    require_extra("triton", "Measuring a closure")
    import torch

    from powerstudy.measurement.loads import prepare_load
    from powerstudy.workloads.tensors import device_of

    if not torch.cuda.is_available():
        raise PowerstudyError(
            f"torch {torch.__version__} sees no GPU.\nInstall its CUDA build, and check CUDA_VISIBLE_DEVICES."
        )
    device = device_of(launch) if device is None else device
    with torch.cuda.device(device):
        meter = meter_of(str(torch.cuda.get_device_properties(device).uuid))
        return meter.measure(prepare_load(launch, graph), shortest_s)


@cache
def meter_of(cuda_uuid: str) -> "Meter":
    return Meter(gpu_of_cuda_uuid(cuda_uuid))


class Meter:
    """Remembers a GPU's idle power, and which of its sources have failed."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._faults: dict[str, str] = {}
        self._idle_power_w: float | None = None
        self._max_clock_hz = gpu.properties()["max_sm_clock_hz"] or math.inf

    def measure(self, load: "Load", shortest_s: float) -> Measurement:
        sources = working_sources(self.gpu, self._faults)
        while True:
            source = next(sources)
            try:
                if self._idle_power_w is None:
                    require_quiet(self.gpu)
                    self._idle_power_w = idle_power_w(type(source)(self.gpu))
                return self._measure_with(source, load, shortest_s, self._idle_power_w)
            except SensorFault as fault:
                self._faults[source.response.name] = str(fault)
                self._idle_power_w = None
            finally:
                load.drain()

    def _is_capped(self, state: GpuState) -> bool:
        # The reason stays set for a while after a load at the limit, with the clock already back.
        return "power_cap" in state.throttle_reasons and (state.sm_clock_hz or 0) < self._max_clock_hz

    def _measure_with(self, source: Source, load: "Load", shortest_s: float, idle_w: float) -> Measurement:
        gpu, limit_w, graph = self.gpu, self.gpu.power_limit_w(), load.is_graph
        shortest_s = shortest_s if graph else max(shortest_s, AVERAGES_VALID_S)
        samples: list[Sample] = source.read()
        states: list[tuple[float, GpuState]] = []

        def poll() -> None:
            if fresh := source.read():
                states.append((time.monotonic(), gpu.state()))
                samples.extend(fresh)

        ends_s: list[float] = []
        seen = len(samples)
        started_unix_s, started_s = time.time(), time.monotonic()
        # A closure that is called needs the interpreter more than we need a prompt stop.
        with Poller(poll, POLL_S if graph else min(source.response.poll_s, 0.05)) as poller:
            for end_s in load.batch_ends_s():
                ends_s.append(end_s)
                poller.check()
                if len(samples) > seen and end_s > max(source.response.shortest_phase_s, shortest_s):
                    seen = len(samples)
                    times_s, powers_w = np.array(samples[:seen]).T
                    times_s -= started_s
                    capped_s = (at_s - started_s for at_s, state in states[::-1] if self._is_capped(state))
                    run = Run(times_s, powers_w, np.array(ends_s), load.calls_per_batch, next(capped_s, 0.0))
                    if (result := estimate(run, source.response, limit_w, shortest_s)) and result.final:
                        break
            averages, busy_share, memory_clock_hz = (
                Averages.read(gpu),
                gpu.busy_share(),
                gpu.memory_clock_hz(),
            )
        assert result is not None
        load.drain()
        if result.steady and result.end_s >= AVERAGES_VALID_S and averages.contradict(result.power_w):
            raise SensorFault("disagrees with the averaged power")
        require_alone(gpu, started_unix_s)

        during = [state for time_s, state in states if time_s - started_s >= result.start_s] or [
            states[-1][1]
        ]
        kept = times_s > -0.5
        return Measurement(
            power_w=result.power_w,
            time_s=result.time_s,
            energy_j=result.power_w * result.time_s,
            power_uncertainty_w=result.uncertainty_w,
            idle_power_w=idle_w,
            dynamic_power_w=result.power_w - idle_w,
            memory_power_w=averages.memory_w if result.end_s >= AVERAGES_VALID_S else None,
            warming_w=result.warming_w,
            temperature_c=_mean(state.temperature_c for state in during),
            sm_clock_hz=_mean(
                state.sm_clock_hz for state in (during if result.power_limited else during[-1:])
            ),
            memory_clock_hz=memory_clock_hz,
            throttle_reasons=tuple(sorted({reason for state in during for reason in state.throttle_reasons})),
            power_limited=result.power_limited,
            power_limit_w=limit_w,
            steady=result.steady,
            source=source.response.name,
            graph=graph,
            gpu_idle_share=0.0 if graph else None if busy_share is None else 1 - busy_share,
            window_start_s=result.start_s,
            window_end_s=result.end_s,
            sample_times_s=tuple(times_s[kept].round(4).tolist()),
            sample_powers_w=tuple(powers_w[kept].round(2).tolist()),
        )


def _mean(readings: Iterable[float | None]) -> float | None:
    known = [reading for reading in readings if reading is not None]
    return statistics.fmean(known) if known else None

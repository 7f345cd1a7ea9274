"""NVML's four sources of board power, best first. Each raises SensorFault when it cannot be believed."""

import statistics
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar

from powerstudy.errors import PowerstudyError
from powerstudy.sensors.gpu import Gpu
from powerstudy.sensors.protocol import Response, Sample, SensorFault

# Every source is updated at least twice a second, and no real board draws the same milliwatts for long.
STALE_AFTER_S = 1.0
FROZEN_AFTER_SAMPLES = 25
# Two sources of one board agree within a few percent; a broken one is off by a factor.
AGREEMENT_TOLERANCE = 0.2


class Source:
    response: ClassVar[Response]

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._waiting_since_s: float | None = None

    def read(self) -> list[Sample]:
        now_s = time.monotonic()
        samples = [sample for sample in self._fetch() if self.gpu.is_plausible(sample.power_w)]
        if samples or self._waiting_since_s is None:
            self._waiting_since_s = now_s
        elif now_s - self._waiting_since_s > STALE_AFTER_S:
            raise SensorFault("gives no new, plausible readings")
        return samples

    def _fetch(self) -> list[Sample]:
        raise NotImplementedError


class SampleBuffer(Source):
    """The driver's last 2.4 s, a sample every 20 ms. The first read gives them all."""

    # The sensor settles in 60 ms; the clock and voltage that the last load left take another 100.
    response = Response("sample_buffer", poll_s=0.25, lag_s=0.02, settle_s=0.17, window_s=0.06)

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._newest_stamp_s: float | None = None
        self._offset_s = float("inf")
        self._newest_time_s = float("-inf")

    def _fetch(self) -> list[Sample]:
        buffered = sorted(dict(self.gpu.buffered_power() or ()).items())
        if self._newest_stamp_s is None:
            self._check(buffered)
        if not buffered or buffered[-1][0] == self._newest_stamp_s:
            return []
        fresh = [entry for entry in buffered if entry[0] > (self._newest_stamp_s or 0)] or buffered[-1:]
        self._newest_stamp_s = buffered[-1][0]
        # The driver's clock is not ours. The youngest that a sample ever was gives the offset between them;
        # a much older one means that its clock was set.
        offset_s = time.monotonic() - self._newest_stamp_s
        if not 0 <= offset_s - self._offset_s < 0.3:
            self._offset_s = offset_s
        samples = [Sample(stamp_s + self._offset_s, power_w) for stamp_s, power_w in fresh]
        samples = [sample for sample in samples if sample.time_s > self._newest_time_s]
        self._newest_time_s = samples[-1].time_s if samples else self._newest_time_s
        return samples

    def _check(self, buffered: list[tuple[float, float]]) -> None:
        if len(buffered) < 3:
            raise SensorFault("is not supported")
        period_s = statistics.median(later[0] - earlier[0] for earlier, later in pairwise(buffered))
        if not 0.001 < period_s < 0.05:
            raise SensorFault(f"has samples {period_s:.2g} s apart")
        if len(buffered) > FROZEN_AFTER_SAMPLES and len({power_w for _, power_w in buffered}) == 1:
            raise SensorFault("repeats one value")
        last_second_w = [power_w for stamp_s, power_w in buffered if stamp_s > buffered[-1][0] - 1.2]
        # The averaged reading, however it lags, lies within the range of the samples that it averages.
        averaged_w = self.gpu.averaged_power_w()
        if averaged_w and self.gpu.is_plausible(averaged_w):
            nearest_w = min(max(averaged_w, min(last_second_w)), max(last_second_w))
            if not agrees(nearest_w, averaged_w):
                raise SensorFault("disagrees with the averaged power")


class EnergyCounter(Source):
    """Power from the steps of the energy counter, which are timed by polling."""

    response = Response("energy_counter", poll_s=0.01, lag_s=0.05, settle_s=0.25, window_s=0.9)

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._energy_j = gpu.energy_counter_j()
        self._step_time_s: float | None = None
        if self._energy_j is None:
            raise SensorFault("is not supported")

    def _fetch(self) -> list[Sample]:
        energy_j, now_s = self.gpu.energy_counter_j(), time.monotonic()
        if energy_j is None or energy_j == self._energy_j:
            return []
        before_j, before_s = self._energy_j, self._step_time_s
        self._energy_j, self._step_time_s = energy_j, now_s
        if before_j is None or before_s is None:
            return []
        return [Sample(now_s, (energy_j - before_j) / (now_s - before_s))]


class InstantPower(Source):
    response = Response("instant_power", poll_s=0.025, lag_s=0.07, settle_s=0.3, window_s=0.7)

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        if self._power_w() is None:
            raise SensorFault("is not supported")

    def _fetch(self) -> list[Sample]:
        power_w = self._power_w()
        return [] if power_w is None else [Sample(time.monotonic(), power_w)]

    def _power_w(self) -> float | None:
        return self.gpu.instant_power_w()


class AveragedPower(InstantPower):
    """On most GPUs a moving average over one second."""

    response = Response("averaged_power", poll_s=0.05, lag_s=0.55, settle_s=1.3, window_s=1.0)

    def _power_w(self) -> float | None:
        return self.gpu.averaged_power_w()


SOURCES: tuple[type[Source], ...] = (SampleBuffer, EnergyCounter, InstantPower, AveragedPower)


def agrees(power_w: float, witness_w: float) -> bool:
    return abs(power_w / witness_w - 1) <= AGREEMENT_TOLERANCE


def working_sources(gpu: Gpu, faults: dict[str, str]) -> Iterator[Source]:
    """Each source that `faults` does not name, until none is left. A caller adds the faults that it finds."""
    for kind in SOURCES:
        if kind.response.name not in faults:
            try:
                source = kind(gpu)
            except SensorFault as fault:
                faults[kind.response.name] = str(fault)
            else:
                yield source
    found = "; ".join(f"{name} {fault}" for name, fault in faults.items())
    raise PowerstudyError(
        f"{gpu.name} has no working power sensor: {found}.\n"
        "Use another GPU, or log a wall meter and read its file with `powerstudy import`."
    )

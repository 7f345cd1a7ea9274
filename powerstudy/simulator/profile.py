"""All that execution tells of a launch. Rows of metrics follow from it for any clock and constants."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from powerstudy.simulator.caches.reuse import DISTANCES_BYTES, Reuse
from powerstudy.simulator.cubin import Cubin, Source
from powerstudy.simulator.gpu import Gpu
from powerstudy.simulator.targets import find_target
from powerstudy.simulator.timing.estimate import Replayable, estimate
from powerstudy.simulator.timing.traffic import crossing_shares, misses_of
from powerstudy.simulator.tracing.coalescing import SECTOR_BYTES


@dataclass(frozen=True, eq=False)
class Profile:
    cubin: Cubin
    source: Source
    # The metrics that no constant of the GPU affects.
    counts: dict[str, float]
    replayable: Replayable
    reuse: Reuse

    @property
    def kernel(self) -> str:
        return self.cubin.name

    def row(self, gpu: Gpu, clock_hz: float) -> dict[str, Any]:
        traffic, timing = self.replayable.traffic, estimate(self.replayable, self.reuse, gpu, clock_hz)
        misses = misses_of(traffic, self.reuse, gpu.constants)
        crossing = (
            crossing_shares(traffic, self.reuse, misses, gpu.constants) * find_target(gpu.arch).has_split_l2
        )
        by_distance = (traffic.l2_sectors @ self.reuse.uses).cumsum()
        median = (
            DISTANCES_BYTES[np.searchsorted(by_distance, by_distance[-1] / 2)] if by_distance[-1] else 0.0
        )
        return {
            "kernel": self.kernel,
            "time_s": timing.time_s,
            "bottleneck": timing.bottleneck,
            **self.counts,
            "l2_sectors": traffic.l2_sectors @ (1 - self.reuse.merged + crossing),
            "dram_read_bytes": round(float(traffic.l2_sectors @ misses.read)) * SECTOR_BYTES,
            "dram_write_bytes": round(float(traffic.l2_sectors @ misses.written)) * SECTOR_BYTES,
            "working_set_bytes": self.reuse.working_set_bytes,
            "reuse_distance_bytes": median / self.reuse.copies,
            **timing.metrics,
        }

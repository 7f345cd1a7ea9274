"""A GPU as the simulator sees it: its size, and the constants of its timing model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from powerstudy.simulator.timing.constants import starting_constants


@dataclass(frozen=True, eq=False)
class Gpu:
    arch: int
    sm_count: int
    l2_bytes: int
    sm_clock_hz: float
    dram_bytes_per_s: float
    # From the timings of a study's calibration cases. What is missing keeps its starting value.
    fitted: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def constants(self) -> dict[str, float]:
        start = starting_constants(self.arch, self.sm_count, self.l2_bytes, self.dram_bytes_per_s)
        return {name: self.fitted.get(name, value) for name, value in start.items()}

"""How far the power limit lowers the SM clock, and how much longer that makes a launch."""

import numpy as np
import pandas as pd

from powerstudy.analysis.clocks import stretch
from powerstudy.analysis.models.events import EVENTS, event_rates
from powerstudy.analysis.models.hybrid import HybridRegressor
from powerstudy.analysis.problem import Floats
from powerstudy.analysis.training import Training

# Voltage falls with the clock, so dynamic power goes with a power of it between 2 and 3.
_STARTING_EXPONENT = 1 / 2.5
# The start counts as much as one case whose dynamic power had to fall by a tenth.
_STARTING_WEIGHT = 0.1**2
_NEAR_CAP = 0.97
_LOWEST_RATIO = 0.3
_IS_DRAM_TRAFFIC = np.array([event.metric.startswith("dram_") for event in EVENTS])


class Throttling:
    """The clock's ratio is a power of the share of the dynamic demand that the limit allows."""

    def __init__(self, model: HybridRegressor, training: Training) -> None:
        self._static_w, self._cap_w = model.static_w, model.cap_w
        ratios = training.cases["clock_ratio"].to_numpy(float)
        own = ~training.cases["borrowed"].to_numpy(bool)
        seen = training.at_limit & (ratios > 0) & own
        dram_rates = event_rates(training.rates) @ _IS_DRAM_TRAFFIC
        self._dram_peak_per_s = dram_rates[own if own.any() else ~own].max() or np.inf
        dynamic_w = model.demand_w(training.rates[seen])[:, 1:].sum(axis=1)
        unhindered_w = self._static_w + dynamic_w / training.cases["pace"].to_numpy(float)[seen]
        allowed = np.log(self._allowed_share(unhindered_w))
        self._exponent = max(
            (allowed @ np.log(ratios[seen]) + _STARTING_WEIGHT * _STARTING_EXPONENT)
            / (allowed @ allowed + _STARTING_WEIGHT),
            0.0,
        )

    def clock_ratio(self, demand_w: Floats, power_w: Floats) -> Floats:
        lowered = np.maximum(self._allowed_share(demand_w) ** self._exponent, _LOWEST_RATIO)
        return np.where(power_w >= _NEAR_CAP * self._cap_w, lowered, 1.0)

    def slowdown(self, rates: pd.DataFrame, clock_ratio: Floats) -> Floats:
        dram_share = event_rates(rates) @ _IS_DRAM_TRAFFIC / self._dram_peak_per_s
        return np.where(clock_ratio < 1, stretch(dram_share, clock_ratio), 1.0)

    def _allowed_share(self, demand_w: Floats) -> Floats:
        return np.clip((self._cap_w - self._static_w) / np.maximum(demand_w - self._static_w, 1e-9), 1e-3, 1)

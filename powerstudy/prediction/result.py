"""What a prediction holds, and how its launches add up."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from powerstudy.analysis.models.coverage import NEAREST_CASES
from powerstudy.analysis.models.events import COMPONENTS, by_component
from powerstudy.analysis.predictor import Explanation, Fit
from powerstudy.analysis.problem import Floats

LINE_COLUMNS = ["kernel", "file", "line", "source", "energy_j", "share", "component"]
_TOTALS = (
    *("name", "gpu", "origin", "power_w", "power_low_w", "power_high_w", "time_s", "energy_j"),
    *("bottleneck", "power_limited", "not_covered", "not_predicted", "notes"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """Nothing here was measured, except in `nearest`. Totals are over every call in `launches`."""

    name: str
    # The study's name.
    gpu: str
    # Where the metrics came from: `simulator` or `ncu`.
    origin: str
    # A row per launch, as it runs alone. Time and energy are those of one of its `calls`.
    launches: pd.DataFrame
    # Their costs when they take turns, and share the power limit. The totals come from these.
    in_turn: pd.DataFrame
    # Watts of each launch in its turn, in a column per component.
    components: pd.DataFrame
    # The measured cases most like the launch that takes the most energy.
    nearest: pd.DataFrame
    notes: list[str]
    # Calls of each torch operator, and the reason for each kernel that failed. Neither is in any total.
    not_covered: Mapping[str, int] = field(default_factory=dict)
    not_predicted: Mapping[str, str] = field(default_factory=dict)
    # Equal for the cases of a workload that do the same work.
    work: str | None = None
    find_lines: Callable[[], pd.DataFrame] = lambda: pd.DataFrame(columns=LINE_COLUMNS)

    @cached_property
    def _times_s(self) -> "pd.Series[float]":
        return self.in_turn["time_s"] * self.launches["calls"]

    @property
    def time_s(self) -> float:
        return float(self._times_s.sum())

    @property
    def energy_j(self) -> float:
        return self.power_w * self.time_s

    @property
    def power_w(self) -> float:
        return self._mean("power_w")

    @property
    def power_low_w(self) -> float:
        """With `power_high_w`, a 90% interval. The launches' errors are taken to go together."""
        return self._mean("power_low_w")

    @property
    def power_high_w(self) -> float:
        return self._mean("power_high_w")

    @property
    def breakdown(self) -> "pd.Series[float]":
        """Watts by component, adding up to `power_w`."""
        return (self.components.mul(self._times_s, axis=0).sum() / self.time_s).rename("power_w")

    @property
    def bottleneck(self) -> str:
        """What limits the launches for most of the time."""
        return str(self._times_s.groupby(self.launches["bottleneck"]).sum().idxmax())

    @property
    def power_limited(self) -> bool:
        return bool(self.in_turn["power_limited"].any())

    @property
    def outside_study(self) -> bool:
        return bool((self.launches["outside_study"] != "").any())

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Energy by kernel and source line, the costliest first. A profile has none."""
        return self.find_lines()

    def to_dict(self, *, lines: bool = True) -> dict[str, Any]:
        tables = {"launches": self.launches, "nearest": self.nearest} | (
            {"lines": self.lines} if lines else {}
        )
        return {
            **{name: getattr(self, name) for name in _TOTALS},
            "breakdown": self.breakdown.to_dict(),
            **{
                name: json.loads(table.to_json(orient="records", double_precision=15))
                for name, table in tables.items()
            },
        }

    def __repr__(self) -> str:
        return (
            f"Prediction({self.name!r} on {self.gpu}: power_w={self.power_w:.0f} ({self.power_low_w:.0f} to "
            f"{self.power_high_w:.0f}), time_s={self.time_s:.3g}, energy_j={self.energy_j:.3g})"
        )

    def _mean(self, column: str) -> float:
        return float(np.average(self.in_turn[column], weights=self._times_s))


def tables_of(
    launches: Mapping[str, Any], alone: Explanation, in_turn: Explanation, fit: Fit, free_clocks_hz: Floats
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """A prediction's tables, from each launch's kernel, calls, bottleneck and time_s before any factor."""

    def costs(explained: Explanation) -> dict[str, Any]:
        time_s = launches["time_s"] * explained.time_factor
        return {
            "time_s": time_s,
            "power_w": explained.power_w,
            "power_low_w": explained.power_low_w,
            "power_high_w": explained.power_high_w,
            "energy_j": explained.power_w * time_s,
            "power_limited": explained.clock_ratio < 1,
            "sm_clock_hz": explained.clock_ratio * free_clocks_hz,
        }

    measured = fit.training.cases
    table = {
        **launches,
        **costs(alone),
        "nearest_case": measured["case"].to_numpy()[alone.nearest[:, 0]] if alone.nearest.size else "",
        "outside_study": alone.outside,
    }
    nearest = measured.iloc[alone.nearest[np.argmax(table["energy_j"] * launches["calls"]), :NEAREST_CASES]]
    return (
        pd.DataFrame(table),
        pd.DataFrame(costs(in_turn)),
        pd.DataFrame(by_component(in_turn.events_w), columns=list(COMPONENTS)),
        nearest[["case", "power_w", "time_s"]].reset_index(drop=True),
    )


def notes_on(explained: Explanation, kernels: list[str], fit: Fit, lender: str | None) -> list[str]:
    """What every kind of prediction has to say about the study behind it."""
    reasons = {kernel: reason for kernel, reason in zip(kernels, explained.outside, strict=True) if reason}
    notes = [
        f"{kernel} lies outside what the study covers: {reason}. The interval may not hold."
        for kernel, reason in reasons.items()
    ]
    if borrowed := int(fit.training.cases["borrowed"].sum()):
        notes.append(f"The model borrows {borrowed} cases from {lender}, restated for this GPU.")
    return notes

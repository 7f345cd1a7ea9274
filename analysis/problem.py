"""What is to be predicted from what: the one form that studies and outside tables both take."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from powerstudy.analysis.features import Features
from powerstudy.errors import PowerstudyError
from powerstudy.studies import Study

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

FEWEST_ROWS = 10
FEWEST_FAMILIES = 3
MOST_ROWS = 100_000
MOST_COLUMNS = 500
# A target that spans more than this factor is modelled and drawn on a log scale.
_WIDE_SPAN = 100
_LARGE_VALUES = 3_000


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    target: str
    unit: str
    # A row per case: `case`, `family`, `measured`, `scored`, and for a study what its errors are split by.
    rows: pd.DataFrame
    # The most informative first.
    features: dict[str, Features]
    # `column` and `reason` of what was kept out of the features.
    excluded: pd.DataFrame
    # What was decided on the user's behalf, in sentences.
    notes: list[str]
    # The rest is empty for an outside table. `rates` is what the analytic model reads, whatever the target.
    rates: dict[str, pd.DataFrame] = field(default_factory=dict)
    cases: pd.DataFrame = field(default_factory=pd.DataFrame)
    study: Study | None = None

    @property
    def is_study(self) -> bool:
        return bool(self.rates)

    @property
    def main_features(self) -> str:
        return next(iter(self.features))

    @property
    def quantity(self) -> str:
        """The target, as a sentence names it."""
        return self.target.split("_")[0] if self.is_study else self.target

    @cached_property
    def log_scale(self) -> bool:
        low, high = self.rows["measured"].quantile([0.01, 0.99])
        return bool(high > _WIDE_SPAN * low) or (self.is_study and self.target == "energy_j")

    @property
    def gpu(self) -> dict[str, Any]:
        return dict(self.study.info.get("gpu") or {}) if self.study else {}

    @property
    def limit_w(self) -> float | None:
        """The power limit, which an exported study states in each row."""
        stated = self.cases.reindex(columns=["power_limit_w"]).astype(float)["power_limit_w"].median()
        return self.gpu.get("power_limit_w") or (float(stated) if stated > 0 else None)

    @property
    def is_large(self) -> bool:
        """Whether its fits take long enough to be worth several processes."""
        return sum(features.values.size for features in self.features.values()) >= _LARGE_VALUES

    def with_unit(self, label: str) -> str:
        # A table's heading may have the unit in it.
        stated = not self.is_study and self.target in label and self.unit in self.target
        return f"{label} ({self.unit})" if self.unit and not stated else label

    def rows_with(self, feature_set: str) -> pd.DataFrame:
        return self.rows.loc[self.features[feature_set].values.index]

    def cases_with(self, feature_set: str) -> str:
        """Those that a set's models are fitted on, as a sentence names them."""
        count, total = len(self.features[feature_set].values), len(self.rows)
        return f"all {total:,} cases" if count == total else f"{count:,} of the {total:,} cases"


def check_size(name: str, rows: pd.DataFrame, target: str, group: str) -> None:
    if len(rows) < FEWEST_ROWS:
        raise PowerstudyError(
            f"{name} has too few rows: {len(rows)} can be used, and the models need {FEWEST_ROWS}.\n"
            "Measure more cases, or check that the target is a positive number in each row."
        )
    if (count := rows["family"].nunique()) < FEWEST_FAMILIES:
        raise PowerstudyError(
            f"{name} has too few groups: {count} in {group!r}, and holding out whole groups needs "
            f"{FEWEST_FAMILIES}.\nAdd other kernels, or name the column that tells them apart with --group."
        )
    if rows["measured"].nunique() == 1:
        raise PowerstudyError(f"The target {target!r} is the same in every row.\nName another with --target.")

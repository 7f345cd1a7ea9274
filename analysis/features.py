"""Turns a table of cases into what the models read. Nothing here sees the power measurement."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from powerstudy.analysis.opcodes import CLASS_METRICS, opcodes_by_class
from powerstudy.metrics import (
    DATA_METRICS,
    OPCODE_PREFIX,
    SIMULATED_PREFIX,
    Metric,
    feature_set_of,
    find_metric,
)

_Columns = dict[str, np.ndarray]

RATE_SUFFIX = "_per_s"
TIME = "time_s"

# The most informative first: the sets of columns that each reads, and where its time comes from.
STUDY_FEATURE_SETS = {
    "counters": (("launch", "counters"), "time_s"),
    "simulator": (("simulator",), "sim_time_s"),
    "launch": (("launch",), "kernel_time_s"),
}
# Totals that are a size, which does not grow with time.
_SIZES = {"memory_bytes", TIME}
# Over the measured time, these would spell out the clock that the power limit throttled.
_DURATIONS = ["sm_active_cycles", "sm_elapsed_cycles", "kernel_time_s"]
_ACTIVE_SHARE = "sm_active_share"
_DERIVED_METRICS = CLASS_METRICS | {
    TIME: Metric(TIME, "s", "Time of one call"),
    _ACTIVE_SHARE: Metric(_ACTIVE_SHARE, "share", "Cycles in which an SM has a warp", kind="level"),
}


@dataclass(frozen=True)
class Features:
    """A row for each case that has them, a column per metric."""

    values: pd.DataFrame
    # `unit` and `meaning`, indexed by the column.
    glossary: pd.DataFrame

    def varying(self) -> "Features":
        columns = self.values.columns[self.values.nunique() > 1]
        return Features(self.values[columns], self.glossary.loc[columns])


def case_features(
    cases: pd.DataFrame, feature_set: str, *, rates: bool = True, ignored: Collection[str] = ()
) -> Features:
    """One feature set, without the simulator's prefix. With `rates`, each total is divided by the time."""
    hidden = {name.removesuffix(RATE_SUFFIX) for name in ignored}
    # Arrays by name: for one launch, pandas would take longer here than the whole model does.
    index, totals = _known_metrics(cases, feature_set, hidden)
    opcodes = {name: totals.pop(name) for name in list(totals) if name.startswith(OPCODE_PREFIX)}
    if rates:
        totals = _without_durations(totals)
    if opcodes:
        none = np.where(np.isnan(list(opcodes.values())).all(axis=0), np.nan, 0.0)
        for name, members in opcodes_by_class(opcodes).items():
            totals[name] = none + np.nansum([opcodes[member] for member in members], axis=0)
    origin = " (simulated)" if feature_set == "simulator" else ""

    values, glossary = {}, {}
    for column in (column for column in totals if column == TIME or column not in hidden):
        metric = _DERIVED_METRICS.get(column) or find_metric(column)
        assert metric is not None
        if rates and metric.kind == "total" and column not in _SIZES:
            values[column + RATE_SUFFIX] = totals[column] / totals[TIME]
            glossary[column + RATE_SUFFIX] = (f"{metric.unit}/s", f"{metric.meaning}, per second{origin}")
        else:
            values[column] = totals[column]
            glossary[column] = (metric.unit, metric.meaning + origin)
    return Features(
        pd.DataFrame(np.column_stack(list(values.values())), index, list(values)),
        pd.DataFrame.from_dict(glossary, orient="index", columns=["unit", "meaning"]),
    )


def _without_durations(totals: _Columns) -> _Columns:
    kept = {name: values for name, values in totals.items() if name not in _DURATIONS}
    if {"sm_active_cycles", "sm_elapsed_cycles"} <= set(totals):
        # A call without a kernel has no cycles.
        kept[_ACTIVE_SHARE] = totals["sm_active_cycles"] / np.maximum(totals["sm_elapsed_cycles"], 1)
    return kept


def _known_metrics(
    cases: pd.DataFrame, feature_set: str, hidden: Collection[str]
) -> tuple["pd.Index[Any]", _Columns]:
    """The set's columns, for the cases that have a time and at least one metric that is the set's own."""
    readable, time_column = STUDY_FEATURE_SETS[feature_set]
    set_of = {c: feature_set_of(c) for c in map(str, cases.columns.tolist()) if c not in hidden}
    columns = [c for c, its_set in set_of.items() if its_set in readable and c != time_column]
    numbers = cases.reindex(columns=[*columns, time_column]).to_numpy(float, na_value=np.nan)
    numbers = np.where(np.isinf(numbers), np.nan, numbers)
    # Tensors are read without ncu too, so their statistics do not show that a case has counters.
    read_anyway = {metric.name for metric in DATA_METRICS}
    own = [n for n, c in enumerate(columns) if set_of[c] == feature_set and c not in read_anyway]
    usable = (numbers[:, -1] > 0) & ~np.isnan(numbers[:, own]).all(axis=1) & (time_column in set_of)
    names = [*(c.removeprefix(SIMULATED_PREFIX) for c in columns), TIME]
    return cases.index[usable], dict(zip(names, numbers[usable].T, strict=True))

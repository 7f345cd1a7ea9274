"""A case's power from its measurements, as the study's first board would draw it when usually warm."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

# Of the idle power with a context. An H100 whose cooling wandered by 10 C drew 1.3 W more for each degree,
# against a steady board's readings of the same cases.
LEAKAGE_SHARE_PER_C = 0.01
# Enough measurements to hide each load's own hot spots, and few enough to follow the cooling.
NEIGHBOURS = 15
_THERMAL = ["power_w", "temperature_c", "idle_power_w", "sequence"]


def power_by_case(tables: Mapping[str, pd.DataFrame], boards: Sequence[str]) -> pd.DataFrame:
    """A row per case, with the means over its repeats."""
    power, references = at_usual_temperature(tables)
    for board in boards[1:] if "board" in power else ():
        gain, offset_w = board_correction(references, board, boards[0])
        on_board = power["board"] == board
        corrected_w = gain * power[["power_w", "idle_power_w"]] + offset_w
        power["power_w"] = _unless_limited(power, corrected_w["power_w"].where(on_board, power["power_w"]))
        power["idle_power_w"] = corrected_w["idle_power_w"].where(on_board, power["idle_power_w"])
    by_case = power.drop(columns="sequence", errors="ignore").groupby("case")
    flags = power.select_dtypes(bool).columns
    means = by_case.mean(numeric_only=True)
    means[flags] = means[flags] >= 0.5
    labels = by_case[list(power.columns.intersection(["board", "sensor"]))].first()
    return means.join(labels).assign(repeats=by_case.size())


def at_usual_temperature(tables: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `power` and `references`, without what each board's slow warming and cooling added.

    `measure` corrects only for the die, which follows power within a second. The references run first, on
    a cold board, and the cooling may wander for as long as the collection lasts.
    """
    power, references = tables["power"].copy(), tables["references"].copy()
    if "board" not in power:
        return power, references
    power["cooling_w"] = references["cooling_w"] = 0.0
    for board, cases in power.reindex(columns=_THERMAL).astype(float).groupby(power["board"]):
        cases = cases.dropna(subset=_THERMAL[:3])
        if len(cases) < NEIGHBOURS or cases["power_w"].nunique() < 2:
            continue
        slope_c_per_w = max(np.polyfit(cases["power_w"], cases["temperature_c"], 1)[0], 0.0)
        leakage_w_per_c = LEAKAGE_SHARE_PER_C * cases["idle_power_w"].median()
        own = references[references["case"] == board].reindex(columns=_THERMAL).astype(float)
        # What the die would read without a load.
        cases_c, references_c = (
            each["temperature_c"] - slope_c_per_w * each["power_w"] for each in (cases, own)
        )
        in_order_c = cases_c[cases["sequence"].dropna().sort_values().index]
        nearby_c = in_order_c.rolling(NEIGHBOURS, center=True, min_periods=1).median()
        power.loc[nearby_c.index, "cooling_w"] = leakage_w_per_c * (cases_c.median() - nearby_c)
        if references_c.notna().any():
            references.loc[own.index, "cooling_w"] = leakage_w_per_c * (
                cases_c.median() - references_c.median()
            )
    for table in (power, references):
        if table["cooling_w"].any():
            restated_w = _unless_limited(table, table["power_w"] + table["cooling_w"])
            table["cooling_w"], table["power_w"] = restated_w - table["power_w"], restated_w
    return power, references


def board_correction(references: pd.DataFrame, board: str, primary: str) -> tuple[float, float]:
    """Gain and offset that turn a board's watts into the primary's, from the loads that both ran."""
    free = references[~references["power_limited"].astype(bool)]
    pairs = free.pivot_table("power_w", "reference", "case").reindex(columns=[board, primary]).dropna()
    if len(pairs) < 3:
        # Too few for a line. Boards differ mostly in leakage, which is an offset.
        return 1.0, float((pairs[primary] - pairs[board]).mean()) if len(pairs) else 0.0
    gain, offset_w = np.polyfit(pairs[board], pairs[primary], 1)
    return float(gain), float(offset_w)


def _unless_limited(measured: pd.DataFrame, restated_w: "pd.Series[float]") -> "pd.Series[float]":
    """The limiter holds every board at the same reading, however warm it is."""
    limit_w = measured.reindex(columns=["power_limit_w"])["power_limit_w"]
    return restated_w.clip(upper=limit_w).where(~measured["power_limited"].astype(bool), measured["power_w"])

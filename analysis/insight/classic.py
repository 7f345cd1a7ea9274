"""The classic power experiments: cases that differ in one setting, side by side."""

import json
import re

import numpy as np
import pandas as pd

from powerstudy.analysis.problem import Problem

_READINGS = ["power_w", "time_s", "energy_j", "gbyte_per_s", "gflop_per_s", "gflop_per_j"]
# The axis that each workload sweeps, and the axis that tells its curves apart.
SWEEPS = {
    "busy_sms": ("sms", "load"),
    "coalescing": ("stride", "access"),
    "bank_conflicts": ("stride", "space"),
    "taylor_series": ("terms", "dtype"),
}
_DATA_AXIS, USUAL_DATA = "data", "random"
# A load that saturates memory has no one cost per SM.
_STRAIGHT_R2 = 0.9
_SIDES = ("m", "n", "k")
_MATMUL_MAKERS = {"matmul": "Triton", "cublas_matmul": "cuBLAS"}


def classic_tables(problem: Problem) -> dict[str, pd.DataFrame]:
    """Every classic case, and the sweeps, the data values and the two matmuls on their own."""
    if "axes" not in problem.cases:
        return {}
    cases = problem.cases.reindex(columns=_READINGS).astype(float)
    cases.insert(0, "workload", problem.rows["case"].str.partition("[")[0])
    cases.insert(1, "axes", problem.cases["axes"].fillna("{}").map(json.loads))
    cases["energy_pj_per_byte"] = (
        1e3 * cases["power_w"] / cases["gbyte_per_s"].where(cases["gbyte_per_s"] > 0)
    )
    classic = cases[problem.cases["role"] == "classic"]
    sweeps = _sweeps(classic)
    return {
        "classic": _in_natural_order(_labelled(classic)),
        "sweeps": sweeps,
        "sm_power": _sm_power(sweeps, problem.gpu.get("sm_count") or np.inf),
        "data_values": _data_values(cases),
        "matmul": _matmul(cases),
    }


def has_usual_data(cases: pd.DataFrame) -> np.ndarray:
    """Marks a study's cases whose inputs were not made zero, constant or sparse."""
    axes = cases.get("axes", pd.Series("{}", cases.index)).fillna("{}").map(json.loads)
    return np.asarray(_axis(axes.to_frame("axes"), _DATA_AXIS, USUAL_DATA) == USUAL_DATA)


def _setting(axes: dict[str, object], *without: str) -> str:
    return ", ".join(f"{axis}={value}" for axis, value in axes.items() if axis not in without)


def _labelled(cases: pd.DataFrame, *without: str) -> pd.DataFrame:
    settings = [_setting(axes, *without) for axes in cases["axes"]]
    return cases.assign(axes=settings).rename(columns={"axes": "setting"}).reset_index(drop=True)


def _in_natural_order(cases: pd.DataFrame) -> pd.DataFrame:
    """`stride=2` comes before `stride=16`."""
    names = map(" ".join, zip(cases["workload"], cases["setting"], strict=True))
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in names]
    return cases.iloc[np.argsort(padded, kind="stable")].reset_index(drop=True)


def _axis(cases: pd.DataFrame, name: str, default: object = None) -> np.ndarray:
    return np.array([axes.get(name, default) for axes in cases["axes"]], object)


def _sweeps(classic: pd.DataFrame) -> pd.DataFrame:
    usual = classic[_axis(classic, _DATA_AXIS, USUAL_DATA) == USUAL_DATA]
    tables: list[pd.DataFrame] = []
    for workload, (swept, series) in SWEEPS.items():
        cases = usual[usual["workload"] == workload]
        values = pd.to_numeric(_axis(cases, swept), errors="coerce")
        tables.append(cases.assign(series=_axis(cases, series, ""), axis=swept, value=values))
    table = pd.concat(tables).drop(columns="axes").dropna(subset="value")
    return table.sort_values(["workload", "series", "value"], ignore_index=True)


def _sm_power(sweeps: pd.DataFrame, sm_count: float) -> pd.DataFrame:
    """A straight line through power against busy SMs, for each kind of load that follows one."""
    busy = sweeps[(sweeps["workload"] == "busy_sms") & (sweeps["value"] <= sm_count)]
    lines = [
        (load, *np.polyfit(part["value"], part["power_w"], 1), part["value"].corr(part["power_w"]) ** 2)
        for load, part in busy.groupby("series")
        if part["value"].nunique() > 2
    ]
    table = pd.DataFrame(lines, columns=["load", "per_sm_w", "base_w", "r2"])
    return table[table["r2"] >= _STRAIGHT_R2]


def _data_values(cases: pd.DataFrame) -> pd.DataFrame:
    """Cases that run the same code on other values, with their power relative to random values."""
    table = _labelled(cases.assign(data=_axis(cases, _DATA_AXIS, USUAL_DATA)), _DATA_AXIS)
    table = table[["workload", "setting", "data", "power_w", "time_s", "energy_j"]]
    usual = table["power_w"].where(table["data"] == USUAL_DATA)
    siblings = usual.groupby([table["workload"], table["setting"]])
    table = table.assign(random_w=siblings.transform("mean"))[siblings.transform("size") > 1]
    table = table.assign(change_pct=100 * (table["power_w"] / table["random_w"] - 1)).dropna(
        subset="random_w"
    )
    return table.sort_values("random_w", ascending=False, kind="stable", ignore_index=True)


def _product(axes: dict[str, object]) -> str:
    sides = "x".join(str(axes[side]) for side in _SIDES if side in axes)
    rest = [str(value) for axis, value in axes.items() if axis not in _SIDES and value != USUAL_DATA]
    return " ".join([sides, *rest])


def _matmul(cases: pd.DataFrame) -> pd.DataFrame:
    """The products that both the suite's own kernel and cuBLAS were given."""
    table = cases[cases["workload"].isin(list(_MATMUL_MAKERS))]
    table = table.assign(setting=[_product(axes) for axes in table["axes"]])
    table = table[table.groupby("setting")["workload"].transform("nunique") == len(_MATMUL_MAKERS)]
    table = table.assign(kernel=table["workload"].map(_MATMUL_MAKERS))
    table = table[["setting", "kernel", "power_w", "time_s", "gflop_per_s", "gflop_per_j"]]
    return table.dropna().sort_values("gflop_per_j", ascending=False, kind="stable", ignore_index=True)

"""The classic power experiments."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.insight.classic import USUAL_DATA
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Figure, Part, Section, Table, format_number

_MOST_ROWS = 120
_CLEAR_PEAK = 1.05
_READINGS = {
    "power_w": "Power (W)",
    "time_s": "Time (s)",
    "energy_j": "Energy of a call (J)",
    "gbyte_per_s": "Useful bandwidth (GB/s)",
    "energy_pj_per_byte": "Energy per useful byte (pJ)",
    "gflop_per_j": "Efficiency (GFLOP/J)",
}
_SHORTER = {
    r"megabytes=([^,]+)": r"\1 MB",
    ", memory=device": "",
    "host_to_device": "upload",
    "device_to_host": "download",
    "device_to_device": "on the GPU",
    r"\w+=": "",
}


class _Sweep(NamedTuple):
    title: str
    about: str
    swept: str
    # The reading that is drawn beside power.
    second: str | None


_SWEEPS = {
    "busy_sms": _Sweep(
        "Busy SMs", "One block on each of some SMs, which computes or reads DRAM.", "Busy SMs", None
    ),
    "coalescing": _Sweep(
        "Coalescing",
        "The same copy, with neighbouring threads reading or writing a stride apart.",
        "Stride in elements",
        "energy_pj_per_byte",
    ),
    "bank_conflicts": _Sweep(
        "Bank conflicts",
        "Look-ups in a small table in shared or in global memory, with neighbouring threads a stride apart.",
        "Stride in words",
        "energy_j",
    ),
    "taylor_series": _Sweep(
        "Arithmetic intensity",
        "A series on each element: more terms turn a memory-bound kernel into a compute-bound one.",
        "Terms of the series",
        "gflop_per_j",
    ),
}
# The title, what is done, the workloads, and the readings that are drawn.
_COMPARISONS = {
    "transfers": (
        "Transfers",
        "Copies to, from and within the GPU. Energy includes idle power, so a slow copy pays for its time.",
        ["transfers"],
        ["power_w", "energy_pj_per_byte"],
    ),
    "overlap": (
        "Overlapping a transfer with a kernel",
        "An upload and a computation: each alone, one after the other, and both at once.",
        ["transfer_overlap"],
        ["power_w", "energy_j"],
    ),
    "idle": (
        "Idle",
        "A program holds the GPU, which keeps its clocks up, and runs nothing on it.",
        ["idle", "device_query"],
        ["power_w"],
    ),
}


def section(findings: Findings) -> Section:
    parts: list[Part] = [
        *(Section(name, sweep.title, _sweep(findings, name, sweep)) for name, sweep in _SWEEPS.items()),
        Section("data_values", "Data values", _data_values(findings)),
        Section("matmul", "The suite's Triton matmul against cuBLAS", _matmul(findings)),
    ]
    if "classic" in findings:
        for name, (title, about, workloads, readings) in _COMPARISONS.items():
            cases = findings.classic[findings.classic["workload"].isin(workloads)]
            parts.append(
                Section(name, title, [about, *_bars(name, title, cases, readings)] if len(cases) else [])
            )
        columns = {"workload": "Workload", "setting": "Setting"} | _READINGS
        table = Table("classic", "Every classic case, as measured.", findings.classic.head(500), columns)
        parts.append(Section("classic_cases", "All classic cases", [table]))
    return Section("classic", "Classic experiments", parts)


def _sweep(findings: Findings, workload: str, sweep: _Sweep) -> list[Part]:
    _, about, swept, second = sweep
    if "sweeps" not in findings or (cases := findings.sweeps[findings.sweeps["workload"] == workload]).empty:
        return []
    x = charts.quantity("value", swept, log=second is not None, zero=True)
    if second:
        x["axis"] = {"values": sorted(set(cases["value"]))}
    parts: list[Part] = [" ".join([about, *_ends(cases, second)])]
    for reading in ("power_w", second):
        if reading and cases[reading].notna().any():
            y = charts.quantity(reading, _READINGS[reading], zero=True, si=reading == "energy_j")
            spec = charts.lines(cases[["series", "value", reading]].dropna(), x, y, "series") | {
                "height": 200
            }
            caption = f"{_READINGS[reading]} against {swept[0].lower()}{swept[1:]}."
            parts.append(Figure(f"{workload}_{reading}", caption, spec, small=True))
    if workload == "busy_sms" and "sm_power" in findings:
        columns = {"load": "Load", "per_sm_w": "Watts per SM", "base_w": "At no SM (W)", "r2": "R²"}
        parts.append(Table("sm_power", "The loads that follow a straight line.", findings.sm_power, columns))
    return parts


def _ends(cases: pd.DataFrame, second: str | None) -> Iterator[str]:
    """Each curve's first and last point, and a peak of power between them, in words."""
    for series, curve in cases.groupby("series"):
        if len(curve) > 1:
            first, last = curve["value"].iloc[[0, -1]]
            changes = [
                f"{name.lower()} from {' to '.join(map(format_number, curve[field].iloc[[0, -1]]))} {unit}"
                for field in ("power_w", second)
                if field and curve[field].notna().all()
                for name, unit in [_READINGS[field].removesuffix(")").split(" (")]
            ]
            yield f"For “{series}”, going from {first:,.0f} to {last:,.0f} takes {' and '.join(changes)}."
            peak_w, peak_at = curve[["power_w", "value"]].to_numpy()[curve["power_w"].argmax()]
            if peak_w > _CLEAR_PEAK * curve["power_w"].iloc[[0, -1]].max():
                yield f"Power peaks between them, with {peak_w:,.0f} W at {peak_at:,.0f}."


def _bars(name: str, title: str, cases: pd.DataFrame, readings: list[str]) -> list[Part]:
    labels = cases["setting"]
    for pattern, shorter in _SHORTER.items():
        labels = labels.str.replace(pattern, shorter, regex=True)
    cases = cases.assign(case=labels.where(labels != "", cases["workload"])).head(_MOST_ROWS)
    parts: list[Part] = []
    for reading in (reading for reading in readings if cases[reading].notna().any()):
        # A byte costs a hundred times more over PCIe than within the GPU.
        log = reading == "energy_pj_per_byte"
        x = charts.quantity(reading, _READINGS[reading], log=log, zero=True, si=reading == "energy_j")
        spec = charts.ranking(cases[["case", reading]].dropna(), "case", x, mark="circle" if log else "bar")
        caption = f"{title}: {_READINGS[reading][0].lower()}{_READINGS[reading][1:]}."
        parts.append(Figure(f"{name}_{reading}", caption, spec, small=True))
    return parts


def _data_values(findings: Findings) -> list[Part]:
    if "data_values" not in findings:
        return []
    table = findings.data_values[findings.data_values["data"] != USUAL_DATA]
    table = table.assign(case=table["workload"] + " " + table["setting"])
    x = charts.quantity("random_w", "Power on random values (W)")
    y = charts.quantity("power_w", "Power on other values (W)")
    frame = table[["case", "data", "random_w", "power_w", "change_pct"]]
    columns = {
        "case": "Case",
        "data": "Values",
        "random_w": "On random (W)",
        "power_w": "On these (W)",
        "change_pct": "Change (%)",
    }
    return [
        "The same code on other input values. Wires and gates draw power when their bits change, which no "
        "counter sees. Where random values reach the power limit, it hides part of the difference.",
        Figure(
            "data_values",
            "Each point is a pair of cases. The dashes are 10% off the line of no change.",
            charts.against_diagonal(frame, x, y, charts.category("data")),
            small=True,
        ),
        Table(
            "data_values",
            "The pairs, the largest fall first.",
            frame.sort_values("change_pct").head(500),
            columns,
        ),
    ]


def _matmul(findings: Findings) -> list[Part]:
    if "matmul" not in findings:
        return []
    frame = findings.matmul.head(2 * _MOST_ROWS)
    axes = {
        "gflop_per_j": charts.quantity("gflop_per_j", _READINGS["gflop_per_j"], log=True),
        "power_w": charts.quantity("power_w", _READINGS["power_w"]),
    }
    return [
        Figure(
            f"matmul_{reading}",
            f"{_READINGS[reading]} on the same products.",
            charts.ranking(frame, "setting", x, "kernel"),
            small=True,
        )
        for reading, x in axes.items()
    ]

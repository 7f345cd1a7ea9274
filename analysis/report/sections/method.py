"""Method, hardware and limits."""

import pandas as pd

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.models.catalogue import TREE_DEPTH, TREES
from powerstudy.analysis.problem import Problem
from powerstudy.analysis.report.charts import MOST_POINTS
from powerstudy.analysis.report.parts import Cell, Facts, Part, Section, Table, format_number
from powerstudy.analysis.validation.folds import MOST_SHUFFLED_FOLDS

_HARDWARE = {
    "name": ("GPU", 0),
    "sm_count": ("SMs", 1),
    "power_limit_w": ("Power limit (W)", 1),
    "sm_clock_hz": ("SM clock (MHz)", 1e6),
    "memory_clock_hz": ("Memory clock (MHz)", 1e6),
}
_READINGS = [
    f"{name}: median (5 to 95%)"
    for name in (
        "Uncertainty of a reading (W)",
        "Idle power (W)",
        "Temperature (°C)",
        "Correction for cooling (W)",
    )
]
_FEATURE_SETS = {
    "counters": "“counters” is ncu's counts over the measured time, with launch data and with statistics of "
    "the tensors' bits, which no profiler gives.",
    "simulator": "“simulator” is simulated counts over the simulated time, so nothing in it was measured. "
    "The simulator's timing constants are fitted to the calibration loads alone.",
    "launch": "“launch” is what torch.profiler reports, over the time that it saw in kernels.",
}


def section(findings: Findings) -> Section:
    problem = findings.problem
    notes = [" ".join(problem.notes)] if problem.notes else []
    excluded: list[Part] = []
    if "excluded" in findings:
        columns = {"column": "Column", "reason": "Reason"}
        excluded = [Table("excluded", "Columns that no model was given.", findings.excluded, columns)]
    return Section(
        "method",
        "Method, hardware and limits",
        [
            Section("data", "Data", [*_hardware(problem), *_availability(problem), *notes, *excluded]),
            Section("validation", "Models and validation", _validation(findings)),
            Section("limits", "Limits", _limits(problem)),
        ],
    )


def _hardware(problem: Problem) -> list[Part]:
    if not problem.study:
        return []
    info, gpu = problem.study.info, problem.gpu
    facts = {
        label: f"{gpu[key] / unit:,.0f}" if unit else gpu[key]
        for key, (label, unit) in _HARDWARE.items()
        if gpu.get(key)
    }
    facts |= {"Boards": len(info.get("boards", ())), **info.get("software", {})}
    facts["Cases that failed or were skipped"] = len(problem.study.failures)
    readings = problem.cases.reindex(
        columns=["power_uncertainty_w", "idle_power_w", "temperature_c", "cooling_w"]
    )
    for label, (_, values) in zip(_READINGS, readings.astype(float).items(), strict=True):
        if values.notna().any():
            low, middle, high = map(format_number, values.quantile([0.05, 0.5, 0.95]))
            facts[label] = f"{middle} ({low} to {high})"
    method = [str(info["method"])] if info.get("method") else []
    return [Facts({label: Cell(str(value)) for label, value in facts.items() if value}), *method]


def _availability(problem: Problem) -> list[Part]:
    if not problem.is_study:
        return []
    counts = [
        (name, len(rows), rows["scored"].sum(), rows.loc[rows["scored"], "family"].nunique())
        for name in problem.features
        for rows in [problem.rows_with(name)]
    ]
    columns = {"features": "Features", "cases": "Cases", "scored": "Scored", "families": "Scored families"}
    caption = "The cases that have each feature set. Its models see no others."
    return [Table("availability", caption, pd.DataFrame(counts, columns=list(columns)), columns)]


def _validation(findings: Findings) -> list[Part]:
    problem = findings.problem
    shuffled_folds = min(findings.folds, MOST_SHUFFLED_FOLDS)
    scored = problem.rows[problem.rows["scored"]]
    parts: list[Part] = [
        f"The {scored['family'].nunique():,} scored families are split into "
        f"{findings.folds} folds. Each is predicted by models fitted without it, and scaling, penalties and "
        "intervals are fitted inside the fold. The error is the mean absolute percentage error"
        + (" within each family, averaged over families. " if problem.is_study else " over all rows. ")
        + f"Its intervals come from resampling whole families. There are {shuffled_folds} shuffled folds.",
        f"The forests have {TREES} trees, and the single tree has {TREE_DEPTH} levels. Ridge takes the "
        "penalty that best predicts held-out families of its training data. Linear predictions are kept "
        "between half the lowest training value and the power limit, or twice the highest value where "
        "there is no limit, so that one wild case does not decide their score."
        + (" The target spans a wide range, so these models are fitted to logarithms." * problem.log_scale),
    ]
    if problem.is_study:
        parts += [
            "The analytic model is static power plus a non-negative energy for each event, which grows "
            "with the share of bits that toggle, capped at the power limit. The hybrid corrects it with "
            "extra trees, and calibrates its 90% interval on families that it leaves out of its own "
            "training data.",
            " ".join(_FEATURE_SETS[name] for name in problem.features)
            + " No other reading of the power measurement, such as temperature or clock, is a feature.",
        ]
    if len(scored) < len(problem.rows):
        parts.append(
            f"The {len(problem.rows) - len(scored):,} cases of calibration loads and classic experiments "
            "train every fold and are not scored. Reserved families are those whose name's CRC-32 is "
            "divisible by 5."
        )
    return parts


def _limits(problem: Problem) -> list[Part]:
    parts: list[Part] = [
        "The errors hold for kernels like these, under these conditions. Correlation, importance and "
        "coefficients describe this sample of kernels, and do not say what would happen if one metric "
        "alone were changed."
    ]
    if problem.study and not problem.study.info.get("imported"):
        parts.append(
            "Power is the whole board's, from its own sensor, for a call that runs back to back with warm "
            "caches. A single cold call, another board, clock or limit will differ."
        )
    if problem.is_study:
        parts.append(
            "The hybrid's terms were chosen on the unreserved families of the shipped studies, which "
            "flatters it on those; the other models were not tuned. The reserved families are the cleaner "
            "test."
        )
    if "counters" in problem.features:
        parts.append(
            "Counters are divided by the measured time, which the power limit lengthens. Cycles per second "
            "would give that clock away and are not a feature, but every rate still carries a trace of it."
        )
    if not problem.is_study:
        parts.append(
            "The best of several models is named after seeing their errors, which flatters it a little. "
            "Columns are screened by their names and by exact relations to the target; one that hides the "
            "target in another way must be named in --ignore."
        )
    if len(problem.rows) > MOST_POINTS:
        parts.append(f"Charts draw a random sample of at most {MOST_POINTS:,} cases. The statistics use all.")
    return parts

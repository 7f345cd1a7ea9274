"""Several studies side by side."""

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Figure, Part, Section, Table

_RATIOS = {"power_ratio": "Power ratio", "time_ratio": "Time ratio", "energy_ratio": "Energy ratio"}
_MOST_FAMILIES = 500
_WIDE_SPAN = 20


def section(findings: Findings) -> Section:
    parts: list[Part] = []
    if "studies" in findings:
        first = findings.problem.name
        columns = {
            "study": "Study",
            "gpu": "GPU",
            "power_limit_w": "Limit (W)",
            "sm_clock_mhz": "SM clock (MHz)",
            "idle_power_w": "Idle (W)",
            "cases": "Cases",
            "shared_cases": "Shared",
        }
        caption = (
            f"Ratios are to {first}: geometric means over the shared cases, in which each family counts once."
        )
        parts = [
            f"The other sections describe {first}. Two boards of one model can differ by a few percent in "
            "power, so a small ratio need not be the model's.",
            Table("studies", caption, findings.studies, columns | _RATIOS),
            Section("paired", "The same cases", _paired(findings, first)),
            Section("transfer", "How a model transfers", _transfer(findings, first)),
        ]
    return Section("comparison", "Comparison of studies", parts)


def _paired(findings: Findings, first: str) -> list[Part]:
    if "paired_cases" not in findings:
        return []
    cases, study = findings.paired_cases, charts.category("study")
    x = charts.quantity("power_w_first", f"Power in {first} (W)")
    power = charts.against_diagonal(
        cases, x, charts.quantity("power_w", "Power in the other study (W)"), study
    )
    is_wide = bool(cases["time_ratio"].max() > _WIDE_SPAN * cases["time_ratio"].min())
    time, energy = (
        charts.quantity(name, _RATIOS[name], log=is_wide) for name in ("time_ratio", "energy_ratio")
    )
    trade = charts.against_diagonal(cases, time, energy, study)
    columns = {"study": "Study", "family": "Family"} | _RATIOS
    return [
        Figure(
            "paired_power", "Each case's measured power in both studies. The dashes are 10% off.", power, True
        ),
        Figure(
            "paired_energy",
            f"Each case's energy and time, relative to {first}. On the line, power is the same.",
            trade,
            small=True,
        ),
        Table(
            "paired_families",
            f"Each family, relative to {first}, the least energy first.",
            findings.paired_families.sort_values("energy_ratio", kind="stable").head(_MOST_FAMILIES),
            columns,
        ),
    ]


def _transfer(findings: Findings, first: str) -> list[Part]:
    if "transfer" not in findings:
        return []
    table = findings.transfer
    frame = table.assign(model=table["study"] + ", " + table["features"] + ", " + table["fit"])
    spec = charts.ranking(frame, "model", charts.quantity("mape_pct", "Mean error (%)", zero=True), "fit")
    columns = {"study": "Study", "features": "Features", "fit": "Model", "mape_pct": "Mean error (%)"}
    return [
        f"The hybrid of {first} predicts the other study: unchanged, after a straight line through that "
        "study's training cases, and refitted on them. A held-out family is kept from the training of both "
        "studies.",
        Figure("transfer", "Error on the other study's held-out families, with 95% intervals.", spec),
        Table("transfer", "The same errors.", table, columns),
    ]

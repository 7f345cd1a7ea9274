"""Where the watts go, and what they buy."""

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.models.events import COMPONENTS
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Figure, Part, Section, Table
from powerstudy.analysis.summary import FEATURE_TITLES

_MOST_FAMILIES = 120


def power(findings: Findings) -> Section:
    parts: list[Part] = []
    if "components" in findings:
        main = findings.problem.main_features
        table = findings.components.head(_MOST_FAMILIES)
        frame = table.melt("family", list(COMPONENTS), "component", "power_w")
        frame["order"] = frame["component"].map(COMPONENTS.index)
        spec = charts.ranking(
            frame, "family", charts.quantity("power_w", "Power (W)", zero=True), "component", "bar"
        )
        measured = {"x": {"field": "measured_w", "type": "quantitative"}, "y": charts.category("family")}
        spec["layer"].append(
            charts.layer(table[["family", "measured_w"]], "tick", measured, color=charts.INK, thickness=2)
        )
        parts = [
            "No sensor sees a component alone: these are the model's estimates, from the "
            f"{FEATURE_TITLES[main]} of {findings.problem.cases_with(main)}, with none held out. "
            "Events that always come together share their energy in a way that the data cannot settle, so "
            "a component's total is surer than any one event's energy.",
            "Static power is what the board draws at its full clock with no work. Scheduling is the "
            "launching of blocks and the issuing of instructions of any kind. DRAM includes copies to and "
            "from the host.",
            Figure(
                "components", "Each family's mean power by component. The tick is the measured mean.", spec
            ),
            Table(
                "event_energies",
                "The analytic model's energy per event. The range is that of refits without some of the "
                "families. The peak is the most that the event draws in any case. An event that is "
                "not listed got no energy of its own.",
                findings.event_energies,
                {
                    "component": "Component",
                    "event": "Event",
                    "per": "Per",
                    "typical_data_pj": "Typical data (pJ)",
                    "lowest_pj": "Lowest refit",
                    "highest_pj": "Highest refit",
                    "still_data_pj": "Zeros (pJ)",
                    "peak_w": "Peak (W)",
                },
            ),
        ]
    return Section("components", "Power by component", parts)


def efficiency(findings: Findings) -> Section:
    parts: list[Part] = []
    if "roofline" in findings:
        cases, best = findings.roofline, findings.efficiency.head(_MOST_FAMILIES)
        x = charts.quantity("flop_per_byte", "Intensity (FLOP per byte)", log=True)
        y = charts.quantity("gflop_per_s", "Speed (GFLOP/s)", log=True)
        per_joule = charts.quantity("gflop_per_j", "Efficiency (GFLOP/J)", log=True)
        shade = {
            "field": "power_w",
            "type": "quantitative",
            "title": "Power (W)",
            "scale": {"scheme": "viridis"},
        }
        shade["legend"] = {"gradientThickness": 10}
        roof = findings.roof
        line = charts.guide(x, y, roof["flop_per_byte"].tolist(), roof["gflop_per_s"].tolist())
        parts = [
            "Operations and bytes are those that each workload declares. Energy is the whole board's.",
            Figure(
                "roofline",
                "The roofline. Its roof is the best speed and the best bandwidth that any case reached, "
                "from any level of memory.",
                charts.chart(line, charts.points(cases, x, y, shade), height=300),
                small=True,
            ),
            Figure(
                "energy_roofline",
                "Work per joule against intensity.",
                charts.chart(charts.points(cases, x, per_joule, shade), height=300),
                small=True,
            ),
            Table(
                "efficiency",
                "The most efficient case of each family, leaving out zero, constant and sparse inputs.",
                best,
                {
                    "case": "Case",
                    "gflop_per_j": "GFLOP/J",
                    "gflop_per_s": "GFLOP/s",
                    "gbyte_per_s": "GB/s",
                    "power_w": "Power (W)",
                    "lowest_gflop_per_j": "Lowest GFLOP/J",
                },
            ),
        ]
    return Section("efficiency", "Efficiency", parts)

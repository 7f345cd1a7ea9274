"""The two models that can be read whole: least squares and one tree."""

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Figure, Part, Section, Table
from powerstudy.analysis.report.sections.metrics import linked_metrics
from powerstudy.analysis.report.tree_chart import tree_chart


def section(findings: Findings) -> Section:
    return Section(
        "regression",
        "Regression and one tree",
        [
            Section("ols", "Least squares", _least_squares(findings)),
            Section("tree", "One regression tree", [_tree(findings)]),
        ],
    )


def _least_squares(findings: Findings) -> list[Part]:
    if "regression_residuals" not in findings:
        return []
    problem, metrics = findings.problem, linked_metrics(findings)
    fitted = metrics[metrics["features"] == problem.main_features].dropna(subset="coefficient")
    # The largest coefficients are those of collinear metrics, which cancel.
    sureness = fitted["coefficient"].abs() / (fitted["coefficient_high"] - fitted["coefficient_low"])
    residuals = findings.regression_residuals.drop(columns="features")
    x, y = (
        charts.spread(
            residuals,
            field,
            f"{field.title()} (log)" if problem.log_scale else problem.with_unit(field.title()),
        )
        for field in ("fitted", "residual")
    )
    zero = charts.guide(x, y, [residuals["fitted"].min(), residuals["fitted"].max()], [0, 0])
    spec = charts.chart(zero, charts.points(residuals, x, y))
    unit = "Coefficient (log)" if problem.log_scale else problem.with_unit("Coefficient")
    is_capped = problem.target == "power_w" and problem.is_study and bool(problem.rows["at_limit"].any())
    streak = " Cases at the power limit form the falling line on the right." * is_capped
    checks = {"assumption": "Assumption", "p_value": "p", "verdict": "At the 5% level"}
    return [
        f"Fitted on {problem.cases_with(problem.main_features)}, "
        "without the metrics that the others add up to. Intervals are 95%, and robust "
        "to errors that a family shares. Where variance inflation is above 10, other metrics carry the "
        "same information, and the coefficient says little about cause.",
        Table(
            "coefficients",
            "Coefficients for one standard deviation of each metric, the surest of their sign first.",
            fitted.loc[sureness.sort_values(ascending=False, kind="stable").index],
            {"metric": "Metric", "coefficient": unit, "vif": "Variance inflation"},
            "metrics",
        ),
        Figure(
            "regression_residuals",
            "Residuals of least squares on the cases that it was fitted to." + streak,
            spec,
        ),
        *(
            [
                Table(
                    "regression_checks",
                    "Tests of what least squares assumes.",
                    findings.regression_checks,
                    checks,
                )
            ]
            if "regression_checks" in findings
            else []
        ),
    ]


def _tree(findings: Findings) -> Figure:
    problem = findings.problem
    caption = (
        f"A tree fitted on {problem.cases_with(problem.main_features)}, from its root on the left. "
        "Each branch gives its test in the metric's "
        f"own unit, and the mean {problem.quantity} of the cases that reach it."
    )
    return Figure("tree", caption, tree_chart(findings.tree, problem.unit))

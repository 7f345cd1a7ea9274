"""An overview of the metrics, and a section for each."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Facts, Figure, Part, Section, Table, cell_of
from powerstudy.analysis.summary import FEATURE_TITLES

_STATISTICS = {
    "rank": "Importance rank",
    "importance_pct": "Importance (points)",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "partial": "Partial",
    "coefficient": "Coefficient",
}
_MOST_MAPPED = 75
_MAP_CELL_PX = 11
_MAIN_METRICS = 6
# Points in all the metrics' charts together, which bounds the page's size.
_MOST_POINTS = 130_000
# A metric whose largest value is this many times its median is drawn on a log scale.
_SKEW = 100
# So is one that spans this factor, if the target is.
_LOG_SPAN = 20


def anchor(features: str, rank: int, metric: str) -> str:
    """Also a file's name, so it keeps nothing but letters and digits of a user's column name."""
    return f"metric_{features}_{rank:02d}_{re.sub('[^a-z0-9]+', '_', metric.lower())[:40].strip('_')}"


def linked_metrics(findings: Findings) -> pd.DataFrame:
    table = findings.metrics
    return table.assign(link=list(map(anchor, table["features"], table["rank"], table["metric"])))


def overview(findings: Findings) -> Section:
    quantity = findings.problem.quantity
    parts: list[Part] = [
        f"Pearson and Spearman correlate a metric with {quantity}. The partial correlation is that of their "
        "ranks with all other metrics held fixed. Importance is the error that the forest gains on "
        "held-out families when the metric is shuffled. Metrics of one cluster move together. "
        "Intervals are 95%, over families. Click a heading "
        "to sort, or a metric for its section."
    ]
    columns = {"rank": "Rank", "metric": "Metric", "cluster": "Cluster"}
    columns |= {name: _STATISTICS[name] for name in ("importance_pct", "pearson", "spearman", "partial")}
    metrics = linked_metrics(findings)
    for features, table in metrics.groupby("features", sort=False):
        caption = (
            f"How each of the {FEATURE_TITLES[str(features)].removeprefix('the ')} relates to {quantity}, "
            f"in {findings.problem.cases_with(str(features))}."
        )
        parts.append(Table(f"metrics_{features}", caption, table, columns, "metrics"))
    main = metrics[metrics["features"] == findings.problem.main_features]
    if len(main) > 1:
        parts.append(_correlation_map(findings.correlations, main.head(_MOST_MAPPED)))
    return Section("overview", f"Metrics against {quantity}", parts)


def _correlation_map(correlations: pd.DataFrame, metrics: pd.DataFrame) -> Figure:
    matrix = correlations.set_index("")
    kept = matrix.index[matrix.index.isin(metrics["metric"])]
    frame = pd.DataFrame(
        {"spearman": matrix.loc[kept, kept].round(2).to_numpy().ravel()},
        pd.MultiIndex.from_product([kept, kept], names=["row", "column"]),
    ).reset_index()
    axis = {"labelFontSize": 10, "ticks": False, "domain": False, "labelLimit": 190, "labelPadding": 3}
    side_px = max(_MAP_CELL_PX * len(kept), min(30 * len(kept), 360))
    scale = {"scheme": "redblue", "reverse": True, "domain": [-1, 1]}
    spec = charts.heat_map(
        frame,
        charts.category("column", axis=axis | {"labelAngle": -90}),
        charts.category("row", axis=axis),
        {"field": "spearman", "type": "quantitative", "title": "Rank correlation", "scale": scale},
        width=side_px,
        height=side_px,
    )
    which = "the metrics" if len(kept) == len(matrix) else f"the {len(kept)} most important metrics"
    caption = (
        f"Rank correlation between {which}, ordered so that those which move together are neighbours. "
        "Click a row for its metric's section."
    )
    links = metrics[["metric", "link"]].to_numpy().tolist()
    return Figure("correlation_map", caption, spec | {"usermeta": {"links": links}})


def each_metric(findings: Findings) -> Section:
    problem, metrics = findings.problem, linked_metrics(findings)
    scale = (
        f"the logarithm of {problem.quantity}" if problem.log_scale else problem.with_unit(problem.quantity)
    )
    parts: list[Part] = [
        "In order of importance. The points are measured cases. The line is the forest's partial "
        "dependence: its mean prediction when every case is given that value. It is flatter than the "
        "points wherever other metrics carry the same information, since those keep their values. The "
        "coefficient is the "
        f"change in {scale} that least squares assigns to one standard deviation of the metric."
    ]
    curves = dict(list(findings.dependence.groupby(["features", "metric"])))
    most_points = min(charts.MOST_POINTS, _MOST_POINTS // len(metrics))
    for features, table in metrics.groupby("features", sort=False):
        values = charts.thinned(problem.features[str(features)].values, most_points)
        cases = problem.rows.loc[values.index, ["case", "measured"]]
        cards: list[Part] = [
            _card(findings, row, cases.assign(value=values[row["metric"]]), curves[features, row["metric"]])
            for row in table.to_dict("records")
        ]
        parts.append(Section(f"each_{features}", FEATURE_TITLES[str(features)].capitalize(), cards))
    return Section("each_metric", "Each metric", parts)


def _card(findings: Findings, row: Mapping[Any, Any], cases: pd.DataFrame, curve: pd.DataFrame) -> Section:
    problem, values = findings.problem, cases["value"]
    skewed = values.min() > 0 and values.max() > _SKEW * values.median()
    wide = values.min() >= 0 and values.max() > _LOG_SPAN * values[values > 0].min()
    log = bool(skewed or (problem.log_scale and wide))
    curve = curve[["value", "predicted"]]
    quantity = problem.quantity.capitalize() if problem.is_study else problem.quantity
    caption = f"{quantity} against {row['metric']}."
    if log and (values == 0).any():
        caption += " Cases at zero are off this scale."
        cases, curve = cases.assign(value=values.where(values > 0)), curve[curve["value"] > 0]
    x = charts.spread(
        cases, "value", f"{row['metric']} ({row['unit']})" if row["unit"] else row["metric"], log
    )
    y = charts.spread(cases, "measured", problem.with_unit(quantity), problem.log_scale)
    line = charts.layer(curve, "line", {"x": x, "y": y | {"field": "predicted"}}, color=charts.COLOURS[3])
    spec = charts.chart(charts.points(cases, x, y, size=12), line, height=170)
    meaning = [f"{row['meaning']}."] if row["meaning"] else []
    labels = _STATISTICS | ({} if problem.log_scale else {"coefficient": problem.with_unit("Coefficient")})
    facts = Facts({label: cell_of(row, column) for column, label in labels.items()})
    figure = Figure(row["link"], caption, spec, minor=row["rank"] > _MAIN_METRICS)
    return Section(row["link"], row["metric"], [*meaning, figure, facts], card=True)

"""What the random forest reveals: importance, interactions, kinds of kernels and learning curves."""

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.insight.correlation import CLUSTER_CORRELATION
from powerstudy.analysis.insight.curves import CURVE_FOLDS
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Figure, Part, Section, Table, format_number
from powerstudy.analysis.summary import FEATURE_TITLES

_RANKED = 15
_OUTLIERS = 10
_WEAK_H = 0.2
_IMPORTANCE = ["importance_pct", "importance_low_pct", "importance_high_pct"]
_ADDED_ERROR = "Error added (points)"


def section(findings: Findings) -> Section:
    return Section(
        "forest",
        "The forest's view",
        [
            Section("importance", "Importance", _importance(findings)),
            Section("interactions", "Interactions", _interactions(findings)),
            Section("proximity", "A map of the kernels", _proximity(findings)),
            Section("curves", "What more metrics or families bring", _curves(findings)),
        ],
    )


def _importance(findings: Findings) -> list[Part]:
    parts: list[Part] = [
        "The error that the forest gains on held-out families when a metric takes another case's value. "
        "Correlated metrics stand in for one another and share the credit, so each cluster (rank "
        f"correlation of {CLUSTER_CORRELATION} or more on average) is also shuffled as a whole."
    ]
    x = charts.quantity("importance_pct", _ADDED_ERROR, zero=True)
    for features, metrics in findings.metrics.groupby("features", sort=False):
        spec = charts.ranking(metrics[["metric", *_IMPORTANCE]].head(_RANKED), "metric", x)
        caption = (
            f"The most important of the {FEATURE_TITLES[str(features)].removeprefix('the ')}, one at a time."
        )
        parts.append(Figure(f"importance_{features}", caption, spec, small=True))
    columns = {"features": "Features"} if findings.metrics["features"].nunique() > 1 else {}
    columns |= {
        "cluster": "Cluster",
        "importance_pct": _ADDED_ERROR,
        "metrics": "Metrics, the most important first",
    }
    clusters = findings.cluster_importance.groupby("features", sort=False).head(_RANKED)
    return [*parts, Table("cluster_importance", "The most important clusters.", clusters, columns)]


def _interactions(findings: Findings) -> list[Part]:
    if "interactions" not in findings:
        return []
    problem, pairs, surface = findings.problem, findings.interactions, findings.interaction_surface
    first, second = pairs.iloc[0][["first", "second"]]
    frame = surface.assign(**{axis: surface[axis].map(format_number) for axis in ("first", "second")})
    spec = charts.heat_map(
        frame,
        charts.category("first", title=first, axis={"labelAngle": -45}),
        charts.category("second", title=second, scale={"reverse": True}),
        {
            "field": "predicted",
            "type": "quantitative",
            "title": problem.with_unit(f"Predicted {problem.quantity}"),
            "scale": {"scheme": "viridis"},
        },
        height=240,
    )
    strength = "Strength (log)" if problem.log_scale else problem.with_unit("Strength")
    return [
        "Two metrics interact when the effect of one depends on the other. Strength is the deviation of "
        "their joint partial dependence from the sum of the separate ones. Friedman's H is that as a share "
        f"of the joint effect. For the strongest pair here it is {pairs['h'].iloc[0]:.2f}"
        + (", so the forest mostly adds these effects up." if pairs["h"].iloc[0] < _WEAK_H else "."),
        Figure(
            "interaction",
            f"The forest's dependence on the strongest pair, {first} and {second}. The steps are quantiles.",
            spec,
            True,
        ),
        Table(
            "interactions",
            "The strongest interactions among the leaders of the most important clusters.",
            pairs.head(_OUTLIERS),
            {"first": "Metric", "second": "With", "strength": strength, "h": "H"},
        ),
    ]


def _proximity(findings: Findings) -> list[Part]:
    problem, cases = findings.problem, findings.proximity
    frame = cases[["case", "cluster", "measured", "x", "y"]]
    x, y = charts.quantity("x", "First axis"), charts.quantity("y", "Second axis")
    dots = charts.points(frame, x, y, {"field": "cluster", "type": "nominal", "title": "Cluster"}, size=36)
    outliers = (
        cases.sort_values("isolation", ascending=False, kind="stable")
        .drop_duplicates("family")
        .head(_OUTLIERS)
    )
    rings = charts.layer(
        outliers[frame.columns], "point", {"x": x, "y": y}, size=120, color=charts.INK, strokeWidth=1
    )
    return [
        "Cases are close when they take the same paths through the forest's trees. An outlier is close to "
        "no case of another family, so the rest of the study says little about it.",
        Figure(
            "proximity",
            "The forest's proximities in two dimensions. Rings mark the outliers.",
            charts.chart(dots, rings, height=380),
        ),
        Table(
            "kernel_clusters",
            "The clusters of the map.",
            findings.kernel_clusters,
            {
                "cluster": "Cluster",
                "cases": "Cases",
                "mean": problem.with_unit(f"Mean {problem.quantity}"),
                "families": "Commonest families",
                "high_in": "High in",
            },
        ),
        Table(
            "outliers",
            "The most isolated case of the most isolated families. At 1, it shares no path with another "
            "family.",
            outliers,
            {
                "case": "Case",
                "measured": problem.with_unit("Measured"),
                "isolation": "Isolation",
                "nearest_family": "Nearest family",
            },
            "proximity",
        ),
    ]


def _curves(findings: Findings) -> list[Part]:
    parts: list[Part] = [
        f"Each point is a validation of its own, with at most {CURVE_FOLDS} grouped folds and smaller "
        "forests than the headline's. Metrics are added in the order of their importance within each "
        "fold's training families."
    ]
    y = charts.quantity("mape_pct", "Mean error (%)", zero=True)
    for varied, curve in findings.curves.groupby("varied"):
        x = charts.quantity("count", f"{str(varied).capitalize()} given to the model", log=True)
        x["axis"] = {"values": sorted(set(curve["count"]))}
        spec = charts.lines(curve.drop(columns="varied"), x, y, "model")
        parts.append(
            Figure(f"error_against_{varied}", f"Error against the number of {varied}.", spec, small=True)
        )
    return parts

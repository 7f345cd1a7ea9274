"""How well each model predicts, and where it fails."""

import pandas as pd

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.models.catalogue import MODEL_TITLES
from powerstudy.analysis.report import charts
from powerstudy.analysis.report.parts import Cell, Facts, Figure, Part, Section, Table
from powerstudy.analysis.summary import FEATURE_TITLES
from powerstudy.analysis.validation.scoring import held_out, main_model

_MOST_FAMILIES_DRAWN = 90
_MOST_FAMILIES_LISTED = 500
_SPLIT_LABELS = {"grouped": "families held out", "shuffled": "shuffled folds"}
_ERROR = "Mean error (%)"
_MEANINGS = {
    "mean": "always the training mean",
    "extra_trees": "a forest with random splits",
    "analytic": "the energy model: static power plus energy per event",
    "hybrid": "the energy model, corrected by extra trees",
}


def models(findings: Findings) -> Section:
    scores, problem = findings.scores, findings.problem
    grouped = scores[scores["split"] == "grouped"]
    shuffled = scores[scores["split"] == "shuffled"].set_index(["features", "model"])["mape_pct"]
    grouped = grouped.join(shuffled.rename("shuffled_pct"), on=["features", "model"])
    parts: list[Part] = [
        "Every model predicts families that it never saw. Shuffled folds stand beside them, to show how much "
        "easier it is to predict another case of a known kernel.",
        Facts({name: Cell(_MEANINGS.get(name) or MODEL_TITLES[name]) for name in grouped["model"].unique()}),
    ]
    # One scale for all, so that the feature sets can be compared by eye.
    x = charts.quantity("mape_pct", _ERROR, zero=True)
    x["scale"] = {"domain": [0, float(max(grouped["mape_high_pct"].max(), shuffled.max()))], "nice": True}
    for features, table in scores.groupby("features", sort=False):
        frame = table[["model", "split", "mape_pct", "mape_low_pct", "mape_high_pct"]]
        frame = frame.assign(split=frame["split"].map(_SPLIT_LABELS))
        frame.loc[table["split"] == "shuffled", ["mape_low_pct", "mape_high_pct"]] = None
        spec = charts.ranking(frame, "model", x, "split", apart=True)
        caption = (
            f"Error on {FEATURE_TITLES[str(features)]}, over {table['cases'].iloc[0]:,} scored cases, with "
            "95% intervals over families."
        )
        parts.append(Figure(f"models_{features}", caption, spec, small=len(problem.features) > 1))
    names = {"features": "Features"} if len(problem.features) > 1 else {}
    columns = names | {
        "model": "Model",
        "mape_pct": _ERROR,
        "shuffled_pct": "Shuffled",
        "out_of_bag_pct": "Out of bag",
        "median_pct": "Median",
        "p90_pct": "90th centile",
        "below_limit_pct": "Below the limit",
        "at_limit_pct": "At the limit",
        "above_idle_pct": "Above idle",
        "reserved_pct": "Reserved",
        "coverage_pct": "In 90% interval",
        "r2": "R²",
    }
    caption = "Errors in percent, with families held out unless a column says otherwise."
    if problem.is_study:
        caption += (
            " The limit is the power limit, and “above idle” is the error as a share of the part above idle."
            + " Launch data counts no events, so the analytic model has next to nothing to add up."
            * ("launch" in problem.features)
        )
    parts.append(Table("scores", caption, grouped, columns))
    differences = findings.differences
    asked = differences["model"].isin(["forest", "hybrid"]) | (differences["versus"] == "forest")
    if problem.is_study:
        asked &= ~differences["versus"].isin(["mean", "tree"])
    parts.append(
        Table(
            "differences",
            "One model's error less another's. Where the 95% interval holds zero, the data cannot rank them.",
            differences[asked],
            names | {"model": "Model", "versus": "Against", "difference_pct": "Difference (points)"},
        )
    )
    return Section("models", "Model comparison", parts)


def errors(findings: Findings) -> Section:
    problem, main = findings.problem, findings.problem.main_features
    best = main_model(findings.scores, main)
    drawn = [(main, model) for model in dict.fromkeys([best, "forest", "ols"])]
    drawn += [(features, best) for features in problem.features if features != main]
    worst = {
        "case": "Case",
        "measured": problem.with_unit("Measured"),
        "predicted": problem.with_unit("Predicted"),
        "error_pct": "Error (%)",
    }
    caption = f"The largest misses of {MODEL_TITLES[best]} on {FEATURE_TITLES[main]}."
    return Section(
        "errors",
        "Predictions and errors",
        [
            "Each point is a case of a held-out family; hover over it for its name. The dashes are 10% off.",
            *(_predicted_against_measured(findings, *choice) for choice in drawn),
            Section("families", "Errors by family", _families(findings, drawn)),
            Section("worst", "The worst cases", [Table("worst_cases", caption, findings.worst_cases, worst)]),
        ],
    )


def _predicted_against_measured(findings: Findings, features: str, model: str) -> Figure:
    problem = findings.problem
    frame = held_out(findings.predictions, features, model)[["case", "measured", "predicted", "error_pct"]]
    x, y = (
        charts.spread(
            frame, field, problem.with_unit(f"{field.capitalize()} {problem.quantity}"), problem.log_scale
        )
        for field in ("measured", "predicted")
    )
    error_pct = held_out(findings.scores, features, model)["mape_pct"].iloc[0]
    caption = f"{MODEL_TITLES[model].capitalize()} on {FEATURE_TITLES[features]}: {error_pct:.1f}% error."
    return Figure(f"predicted_{features}_{model}", caption, charts.against_diagonal(frame, x, y), small=True)


def _families(findings: Findings, choices: list[tuple[str, str]]) -> list[Part]:
    table = findings.family_errors
    by_choice = {
        f"{model}, {features}" if findings.problem.is_study else model: table[
            (table["features"] == features) & (table["model"] == model)
        ].set_index("family")
        for features, model in choices
    }
    (first_label, first), *others = by_choice.items()
    first = first.sort_values("mape_pct", ascending=False, kind="stable")
    shown = first.index[:_MOST_FAMILIES_DRAWN]
    frame = pd.concat(
        errors["mape_pct"].reindex(shown).dropna().reset_index().assign(model=label)
        for label, errors in list(by_choice.items())[:2]
    )
    spec = charts.ranking(frame, "family", charts.quantity("mape_pct", _ERROR, zero=True), "model")
    listed = first.assign(**{f"other{n}_pct": errors["mape_pct"] for n, (_, errors) in enumerate(others)})
    columns = {"family": "Family", "reserved": "Reserved", "cases": "Cases", "mape_pct": first_label}
    columns |= {"bias_pct": "Bias", "worst_pct": "Worst case"}
    columns |= {f"other{n}_pct": label for n, (label, _) in enumerate(others)}
    which = "each family" if len(shown) == len(first) else f"the {len(shown)} worst families"
    caption = (
        "Mean error by family, in percent. Bias and worst case are the first model's. A positive bias means "
        "that it predicts too much."
    )
    return [
        Figure("family_errors", f"Mean error of {which}, while it is held out.", spec),
        Table("family_errors", caption, listed.head(_MOST_FAMILIES_LISTED).reset_index(), columns),
    ]

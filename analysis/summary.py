"""The findings in plain sentences, each computed from the tables."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from powerstudy.analysis.models.catalogue import MODEL_TITLES
from powerstudy.analysis.models.events import COMPONENTS
from powerstudy.analysis.problem import Problem
from powerstudy.analysis.validation.bootstrap import CONFIDENCE_PCT
from powerstudy.analysis.validation.scoring import held_out, main_model

Tables = Mapping[str, pd.DataFrame]

FEATURE_TITLES = {
    "counters": "hardware counters",
    "simulator": "simulated metrics",
    "launch": "launch data",
    "table": "the table's columns",
}
_NAMED_METRICS = 3
_FEWEST_TO_TELL = 10
_CLEAR_BIAS_PCT = 3
_SAME_PACE, _OTHER_PACE = 0.02, 0.1


def summarise(problem: Problem, tables: Tables) -> dict[str, list[str]]:
    """The sentences under each heading."""
    writers = {
        "Accuracy": (_accuracy, _availability),
        "Forest against regression": (_forest_or_regression, _shrinkage, _correction, _flattery),
        f"What sets {problem.quantity}": (_span, _drivers, _components, _experiments),
        "Other studies": (_comparison,),
    }
    topics = {
        heading: [sentence for write in each for sentence in write(problem, tables)]
        for heading, each in writers.items()
    }
    return {heading: sentences for heading, sentences in topics.items() if sentences}


def _score(tables: Tables, features: str, model: str) -> "pd.Series[float]":
    return held_out(tables["scores"], features, model).iloc[0]


def _difference(tables: Tables, features: str, model: str, versus: str) -> tuple[float, float, float]:
    """The error of `model` less that of `versus`, an earlier one in the catalogue, and its interval."""
    table = tables["differences"].set_index(["features", "model", "versus"])
    estimate, low, high = table.loc[[(features, model, versus)]].iloc[0]
    return estimate, low, high


def _accuracy(problem: Problem, tables: Tables) -> Iterator[str]:
    main, *others = problem.features
    model = main_model(tables["scores"], main)
    score, mean = _score(tables, main, model), _score(tables, main, "mean")
    if model == "mean" or _difference(tables, main, model, "mean")[2] >= 0:
        yield (
            "On families that it never saw, no gain of "
            f"{MODEL_TITLES[model if model != 'mean' else 'forest']} over always predicting the mean "
            f"({mean['mape_pct']:.1f}% error) is beyond chance."
        )
    if model != "mean":
        title = MODEL_TITLES[model] + " of an energy model and a forest" * (model == "hybrid")
        sees_data = problem.is_study and "data_toggle_share" in problem.features[main].values
        inputs = FEATURE_TITLES[main] + " and the tensors' bits" * sees_data
        yield (
            f"On families that it never saw, {title} predicts {problem.quantity} from {inputs} "
            f"with a mean error of {score['mape_pct']:.1f}% ({CONFIDENCE_PCT}% interval "
            f"{score['mape_low_pct']:.1f} to {score['mape_high_pct']:.1f}; {score['cases']:,} cases in "
            f"{score['families']} families). Always predicting the mean gives {mean['mape_pct']:.1f}%."
        )
        spread = f"Nine cases in ten are within {score['p90_pct']:.1f}%."
        if model == "hybrid":
            spread += (
                f" The 90% prediction interval is ±{score['half_width_pct']:.1f}% on average, and holds "
                f"{score['coverage_pct']:.0f}% of the cases."
            )
        if not np.isnan(reserved := score.get("reserved_pct", np.nan)):
            spread += f" On the reserved families, kept out of its design, the error is {reserved:.1f}%."
        yield spread
    for features in others:
        how = ", without running the kernel," if features == "simulator" else " alone,"
        other = _score(tables, features, model)
        yield (
            f"From {FEATURE_TITLES[features]}{how} the hybrid's error is "
            f"{other['mape_pct']:.1f}% ({other['cases']:,} cases in {other['families']} families)."
        )


def _availability(problem: Problem, tables: Tables) -> Iterator[str]:
    if any(len(features.values) < len(problem.rows) for features in problem.features.values()):
        sizes = {name: len(each.values) for name, each in problem.features.items()}
        counts = [
            f"{'all' if size == len(problem.rows) else format(size, ',')} have {FEATURE_TITLES[name]}"
            for name, size in sizes.items()
        ]
        yield (
            f"Of the {len(problem.rows):,} cases, {_listed(counts)}, so errors on different metrics are not "
            "over the same cases."
        )


def _forest_or_regression(problem: Problem, tables: Tables) -> Iterator[str]:
    for features in problem.features:
        errors = {name: _score(tables, features, name)["mape_pct"] for name in ("ols", "ridge", "forest")}
        linear = min(("ols", "ridge"), key=errors.__getitem__)
        estimate, low, high = _difference(tables, features, "forest", linear)
        verdict = "beats" if high < 0 else "loses to" if low > 0 else "cannot be told apart from"
        yield (
            f"On {FEATURE_TITLES[features]}, the random forest ({errors['forest']:.1f}%) {verdict} the "
            f"better linear model, {MODEL_TITLES[linear]} ({errors[linear]:.1f}%): the difference is "
            f"{estimate:+.1f} points ({low:+.1f} to {high:+.1f})."
        )


def _shrinkage(problem: Problem, tables: Tables) -> Iterator[str]:
    cases = held_out(tables["predictions"], problem.main_features, "forest").sort_values("measured")
    tenth = len(cases) // 10
    if tenth >= _FEWEST_TO_TELL:
        lowest_pct, highest_pct = (part(tenth)["error_pct"].median() for part in (cases.head, cases.tail))
        if lowest_pct > _CLEAR_BIAS_PCT and highest_pct < -_CLEAR_BIAS_PCT:
            yield (
                "A forest averages the cases that it knows, which pulls it toward the middle: at the median "
                f"it puts the lowest tenth of the cases {lowest_pct:.0f}% too high, and the highest tenth "
                f"{-highest_pct:.0f}% too low."
            )


def _correction(problem: Problem, tables: Tables) -> Iterator[str]:
    if problem.is_study and (main := problem.main_features) != "launch":
        estimate, low, high = _difference(tables, main, "hybrid", "analytic")
        yield (
            f"The energy model alone has an error of {_score(tables, main, 'analytic')['mape_pct']:.1f}% on "
            f"{FEATURE_TITLES[main]}. Correcting it with a forest changes that by {estimate:+.2f} points "
            f"({low:+.2f} to {high:+.2f}){', which may be chance' * bool(low <= 0 <= high)}."
        )


def _flattery(problem: Problem, tables: Tables) -> Iterator[str]:
    scores = tables["scores"]
    forest = scores[(scores["model"] == "forest") & (scores["features"] == problem.main_features)]
    errors = forest.set_index("split")["mape_pct"]
    if errors["shuffled"] < 0.95 * errors["grouped"]:
        yield (
            f"Shuffled folds, which leave a kernel's other cases in training, would flatter the forest: "
            f"{errors['shuffled']:.1f}% in place of {errors['grouped']:.1f}%."
        )


def _span(problem: Problem, tables: Tables) -> Iterator[str]:
    if problem.is_study:
        power_w, limited = problem.cases["power_w"], int(problem.rows["at_limit"].sum())
        yield f"Measured power runs from {power_w.min():.0f} to {power_w.max():.0f} W." + (
            f" The power limit holds {limited:,} of the {len(power_w):,} cases down." * bool(limited)
        )


def _drivers(problem: Problem, tables: Tables) -> Iterator[str]:
    metrics, clusters = (
        tables[name][tables[name]["features"] == problem.main_features]
        for name in ("metrics", "cluster_importance")
    )
    leading = clusters[clusters["importance_low_pct"] > 0].head(_NAMED_METRICS)
    named = [f"{cluster.leader} (+{cluster.importance_pct:.1f})" for cluster in leading.itertuples()]
    if named:
        together = ", together with any metrics that move with it" * bool((leading["size"] > 1).any())
        yield (
            f"The forest leans most on {_listed(named)}. Those are the points of error that it gains when "
            f"one is shuffled{together}."
        )
    if metrics["spearman"].notna().any():
        closest = metrics.iloc[metrics["spearman"].abs().argmax()]
        yield (
            f"Of single metrics, {closest['metric']} follows {problem.quantity} most closely: its rank "
            f"correlation is {closest['spearman']:.2f} ({closest['spearman_low']:.2f} to "
            f"{closest['spearman_high']:.2f})."
        )


def _components(problem: Problem, tables: Tables) -> Iterator[str]:
    if "components" in tables:
        table = tables["components"]
        watts = table.loc[table["scored"], list(COMPONENTS)].mean().sort_values(ascending=False)
        shares = [f"{name} ({share:.0%})" for name, share in (watts / watts.sum()).items() if share >= 0.005]
        yield (
            f"By the hybrid's estimate, the {watts.sum():.0f} W of the average scored family divide into "
            f"{_listed(shares)}."
        )
    if "efficiency" in tables:
        best = tables["efficiency"].iloc[0]
        yield (
            f"The most efficient case on ordinary data, {best['case']}, does "
            f"{float(format(best['gflop_per_j'], '.3g')):,g} GFLOP per joule."
        )


def _experiments(problem: Problem, tables: Tables) -> Iterator[str]:
    if "data_values" in tables:
        zeros = tables["data_values"].query("data == 'zeros'")["change_pct"]
        if len(zeros) > 1:
            yield (
                f"Running the same code on zeros in place of random values changes power by "
                f"{zeros.median():+.0f}% at the median of {len(zeros)} pairs, from {zeros.min():+.0f}% to "
                f"{zeros.max():+.0f}%."
            )
    if "matmul" in tables:
        efficiency = tables["matmul"].pivot_table("gflop_per_j", "setting", "kernel")
        ratio = (efficiency["cuBLAS"] / efficiency["Triton"]).median()
        yield (
            f"At the median of {len(efficiency)} products, the suite's Triton matmul takes {ratio:.2f} "
            "times the energy that cuBLAS takes."
        )


def _comparison(problem: Problem, tables: Tables) -> Iterator[str]:
    if "studies" not in tables:
        return
    for other in tables["studies"].iloc[1:].to_dict("records"):
        if other.get("shared_cases", 0) > 0:
            yield (
                f"On {other['shared_cases']:.0f} shared cases, {other['study']} draws "
                f"{other['power_ratio']:.2f} times the power of {problem.name}, in "
                f"{other['time_ratio']:.2f} times the time, for {other['energy_ratio']:.2f} times the "
                "energy."
            )
            yield from _by_pace(tables["paired_cases"], other["study"])
        transfer = tables.get("transfer", pd.DataFrame(columns=["study", "features"]))
        transfer = transfer[transfer["study"] == other["study"]]
        if len(transfer):
            features = transfer["features"].iloc[0]
            fits = transfer[transfer["features"] == features]
            errors = [f"{fit.mape_pct:.1f}% {fit.fit}" for fit in fits.itertuples()]
            yield (
                f"On {other['study']}, the hybrid of {problem.name} on {FEATURE_TITLES[features]} has an "
                f"error of {_listed(errors)}."
            )


def _by_pace(paired: pd.DataFrame, study: str) -> Iterator[str]:
    """A mean over all cases hides it when only some run at another pace, as with other memory."""
    cases = paired[paired["study"] == study]
    change = cases["time_ratio"] - 1
    kinds = {
        f"that take as long, within {_SAME_PACE:.0%}": cases[change.abs() <= _SAME_PACE],
        f"that take over {_OTHER_PACE:.0%} less time": cases[change < -_OTHER_PACE],
        f"that take over {_OTHER_PACE:.0%} more time": cases[change > _OTHER_PACE],
    }
    told = [
        f"{kind['power_ratio'].median():.2f} in the {len(kind):,} cases {name}"
        for name, kind in kinds.items()
        if len(kind) >= _FEWEST_TO_TELL
    ]
    if len(told) > 1:
        yield f"That ratio of power is, at the median, {'; '.join(told)}."


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))

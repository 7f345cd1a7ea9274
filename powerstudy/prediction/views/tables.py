"""Predictions as tables of text."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from powerstudy.prediction.pareto import pareto_front
from powerstudy.prediction.result import Prediction

_PREFIXES = {-3: "n", -2: "u", -1: "m", 0: "", 1: "k"}
_LONGEST_NAME = 48


def with_unit(value: float, unit: str) -> str:
    if unit == "W" and value >= 1:
        return f"{value:,.0f} W"
    rounded = float(f"{value:.3g}")
    step = min(max(math.floor(math.log10(rounded) / 3), min(_PREFIXES)), max(_PREFIXES)) if value > 0 else 0
    return f"{rounded / 1000**step:g} {_PREFIXES[step]}{unit}"


def overview(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A row for each, in numbers. `pareto` is unknown where no other does the same work."""
    fields = (
        "name",
        "gpu",
        "power_w",
        "power_low_w",
        "power_high_w",
        "time_s",
        "energy_j",
        "bottleneck",
        "work",
    )
    table = pd.DataFrame([{field: getattr(each, field) for field in fields} for each in predictions])
    table["pareto"] = None
    for _, rivals in table.groupby(["gpu", "work"]):
        if len(rivals) > 1:
            table.loc[rivals.index, "pareto"] = pareto_front(rivals["time_s"], rivals["energy_j"]).tolist()
    return table


def comparison(predictions: Sequence[Prediction]) -> pd.DataFrame:
    table = overview(predictions)
    shown = {"case": table["name"], "gpu": table["gpu"], **_costs(table), "limited by": table["bottleneck"]}
    if table["gpu"].nunique() > 1:
        change = table["energy_j"] / table.groupby("name")["energy_j"].transform("first") - 1
        shown["energy change"] = change.map("{:+.1%}".format).where(table["name"].duplicated(), "")
    if table["pareto"].notna().any():
        shown["Pareto front"] = table["pareto"].map({True: "yes", False: "no"}).fillna("")
    return pd.DataFrame(shown)


def launches(prediction: Prediction, most: int) -> pd.DataFrame:
    """Of too many launches, those with the most energy. The last row is the total of all."""
    rows = prediction.launches
    rows = rows.loc[(rows["energy_j"] * rows["calls"]).nlargest(most).index.sort_values()]
    lowered = (
        (rows["sm_clock_hz"] / 1e6).map(", power limit ({:.0f} MHz)".format).str.replace(" (nan MHz)", "")
    )
    table = pd.DataFrame(
        {
            "kernel": rows["kernel"].map(_shortened)
            + (rows["outside_study"] != "").map({True: " (!)", False: ""}),
            "blocks": rows["block_count"].map("{:,.0f}".format).replace("nan", ""),
            "calls": rows["calls"].map("{:,}".format),
            **_costs(rows),
            "limited by": rows["bottleneck"] + lowered.where(rows["power_limited"], ""),
        }
    )
    label = (
        "total of these Triton launches" if prediction.not_covered or prediction.not_predicted else "total"
    )
    label = label.replace(" Triton", "") if prediction.origin == "ncu" else label
    if hidden := len(prediction.launches) - len(rows):
        label += f" and {hidden:,} more"
    total = {
        "kernel": [label],
        "calls": f"{prediction.launches['calls'].sum():,}",
        **_costs(overview([prediction])),
    }
    return pd.concat([table, pd.DataFrame(total)], ignore_index=True).fillna("")


def components(prediction: Prediction) -> pd.DataFrame:
    watts = prediction.breakdown
    table = pd.DataFrame(
        {"component": watts.index, "power": watts.map("{:,.0f} W".format), "share": watts / watts.sum()}
    )
    return table[table["share"] >= 0.0005].reset_index(drop=True)


def lines(prediction: Prediction, most: int) -> pd.DataFrame:
    """Each kernel's costliest lines."""
    rows = prediction.lines.groupby("kernel", sort=False).head(most)
    rows = rows.iloc[pd.factorize(rows["kernel"])[0].argsort(kind="stable")]
    return pd.DataFrame(
        {
            "kernel": rows["kernel"],
            "energy": [with_unit(value, "J") for value in rows["energy_j"]],
            "share": rows["share"],
            "mostly": rows["component"],
            "line": [
                f"{Path(file).name}:{line}" * (line > 0)
                for file, line in zip(rows["file"], rows["line"], strict=True)
            ],
            "source": rows["source"],
        }
    )


def nearest(prediction: Prediction) -> pd.DataFrame:
    cases = prediction.nearest
    return pd.DataFrame(
        {
            "case": cases["case"],
            "power": [with_unit(value, "W") for value in cases["power_w"]],
            "time": [with_unit(value, "s") for value in cases["time_s"]],
        }
    )


def remarks(prediction: Prediction) -> list[str]:
    found = [
        f"Not predicted, and in no total: {name}. {' '.join(reason.split())}"
        for name, reason in prediction.not_predicted.items()
    ]
    if prediction.not_covered:
        listed = ", ".join(f"{name} ({calls:,})" for name, calls in prediction.not_covered.items())
        found.append(f"Not covered, and in no total: torch's operators {listed}.")
    if prediction.power_limited:
        found.append("The power limit will lower the clock. Times and energies allow for it.")
    if len(prediction.launches) > 1 and prediction.launches["power_limited"].any():
        found.append(
            "Each row is for that launch alone. The total is for all in turn, "
            "when the power limit holds only their mean."
        )
    return [*found, *prediction.notes]


def _costs(rows: pd.DataFrame) -> dict[str, "pd.Series[str]"]:
    return {
        "power": rows["power_w"].map(lambda value: with_unit(value, "W")),
        "90% interval": rows["power_low_w"].map("{:,.0f} to ".format)
        + rows["power_high_w"].map("{:,.0f} W".format),
        "time": rows["time_s"].map(lambda value: with_unit(value, "s")),
        "energy": rows["energy_j"].map(lambda value: with_unit(value, "J")),
    }


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."

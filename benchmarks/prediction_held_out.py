"""`predict`'s whole path on a study's own application cases, with their families held out of it.

    python benchmarks/prediction_held_out.py profiles [STUDY]
    python benchmarks/prediction_held_out.py simulator [STUDY]

`profiles` treats the study's counters as a user's profile: ncu's durations, and nothing about the data. Their
caches were warm. `simulator` reads the study's simulated launches.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd

import powerstudy
from powerstudy.analysis import Predictor
from powerstudy.analysis.validation.folds import grouped_folds
from powerstudy.derivation import derive_metrics
from powerstudy.prediction.ncu.profile import predict_counted

FOLDS = 5
SLOWED = 0.95
# What each kind of profile lacks of the study's counters.
_NOT_IN_FULL = r"inst_executed_pipe_.*\.sum|data_bank_(reads|writes)"
LACKING = {"with opcodes": _NOT_IN_FULL, "without opcodes": _NOT_IN_FULL + "|per_opcode.*:"}
# Cases on such data draw far less, and a profile cannot tell.
STILL_DATA = "data=(?:zeros|constant|sparse)"
POWERS = ["power_w", "power_low_w", "power_high_w"]
COSTS = [*POWERS, "time_s", "power_limited"]


def from_profile(rest, counters, lacking):
    launches = derive_metrics(counters.drop(columns=counters.filter(regex=lacking).columns))
    launches = launches[launches["time_s"] > 0].dropna(subset="warp_instructions").reset_index(drop=True)

    def costs(part, in_turn):
        prediction = predict_counted(Path("counters"), part, rest)
        return (prediction.in_turn if in_turn else prediction.launches)[COSTS].set_axis(part.index)

    return by_case(costs, launches)


def from_simulator(rest, simulated):
    predictor = Predictor(rest, "simulator")
    rates = predictor.rates(simulated.add_prefix("sim_"))
    fit = predictor.fit_for(rates)

    def costs(part, in_turn):
        explained = fit.explain(rates.loc[part.index])
        explained = fit.in_turn(explained, rates.loc[part.index], 1) if in_turn else explained
        return pd.DataFrame({name: getattr(explained, name) for name in POWERS}, part.index).assign(
            time_s=part["time_s"] * explained.time_factor, power_limited=explained.clock_ratio < 1
        )

    return by_case(costs, simulated)


def by_case(costs, launches):
    """All are predicted at once, and then again those that share the power limit within a case."""
    rows, cases = costs(launches, in_turn=False), launches["case"]
    for _, part in launches.groupby("case"):
        if len(part) > 1 and rows.loc[part.index, "power_limited"].any():
            rows.loc[part.index] = costs(part, in_turn=True)
    weighted = rows[[*POWERS, "power_limited"]].mul(rows["time_s"], axis=0).groupby(cases).sum()
    time_s = rows["time_s"].groupby(cases).sum()
    totals = weighted.div(time_s, axis=0)
    return totals.assign(time_s=time_s, energy_j=totals["power_w"] * time_s)


def report(title, predicted, measured):
    cases, names = measured.loc[predicted.index], ["power_w", "time_s", "energy_j"]
    errors = 100 * (predicted[names] / cases[names] - 1).abs().groupby(cases["family"]).mean().mean()
    covered = cases["power_w"].between(predicted["power_low_w"], predicted["power_high_w"]).mean()
    half_width = ((predicted["power_high_w"] - predicted["power_low_w"]) / predicted["power_w"]).mean() / 2
    said, limited = predicted["power_limited"] > 0.5, cases["power_limited"].astype(bool)
    slowed = limited & (cases["sm_clock_hz"] < SLOWED * measured["sm_clock_hz"].median())
    print(
        f"{title}: {len(cases)} cases in {cases['family'].nunique()} families\n"
        f"  power {errors['power_w']:.1f}%, time {errors['time_s']:.1f}%, energy {errors['energy_j']:.1f}%\n"
        f"  the interval, +-{half_width:.0%} on average, holds {covered:.0%}\n"
        f"  at the power limit: {(said & limited).sum()} of {limited.sum()} foreseen, "
        f"{(said & ~limited).sum()} false alarms; {(said & slowed).sum()} of the {slowed.sum()} "
        f"whose clock fell below {SLOWED:.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["profiles", "simulator"])
    parser.add_argument("study", nargs="?", default="h100")
    arguments = parser.parse_args()
    study = powerstudy.load(arguments.study)
    measured, results = study.cases.set_index("case"), {}
    scored = (measured["role"] == "application").to_numpy()
    for _, test in grouped_folds(measured["family"].to_numpy(), scored, FOLDS):
        held = measured.index[test]
        kept = {name: table[~table["case"].isin(held)] for name, table in study.tables.items()}
        rest = replace(study, tables=kept)
        table = study.tables["counters" if arguments.source == "profiles" else "simulated"]
        table = table[table["case"].isin(held)]
        if arguments.source == "simulator":
            results.setdefault("simulator", []).append(from_simulator(rest, table))
        for title, lacking in LACKING.items() if arguments.source == "profiles" else ():
            results.setdefault(title, []).append(from_profile(rest, table, lacking))
    for title, parts in results.items():
        predicted = pd.concat(parts)
        report(title, predicted, measured)
        report("  without still data", predicted[~predicted.index.str.contains(STILL_DATA)], measured)


if __name__ == "__main__":
    main()

"""Compares a study's simulator columns with its counters and its measured times.

python benchmarks/simulator_accuracy.py [STUDY] [--reserved] [--worst 15]

Run `powerstudy simulate STUDY` first. The reserved families' times stay hidden without --reserved.
"""

import argparse

import pandas as pd

import powerstudy
from powerstudy.metrics import COUNTER_METRICS, SIMULATED_PREFIX
from powerstudy.simulation.refresh import AT_MEASURED_CLOCK

SUMS = {
    "global_sectors": ["global_load_sectors", "global_store_sectors"],
    "dram_bytes": ["dram_read_bytes", "dram_write_bytes"],
}


def errors_pct(simulated: pd.Series, measured: pd.Series) -> pd.Series:
    """Signed. A count of zero that is simulated as zero is no error."""
    return (100 * (simulated - measured) / measured.clip(lower=1e-12)).dropna()


def compare_counters(cases: pd.DataFrame, worst: int) -> None:
    for name, parts in SUMS.items():
        for prefix in ("", SIMULATED_PREFIX):
            cases[prefix + name] = cases.reindex(columns=[prefix + part for part in parts]).sum(
                axis=1, skipna=False
            )
    names = [name for name in (*SUMS, *(metric.name for metric in COUNTER_METRICS)) if name in cases]
    used = {name: cases[cases[name] > 0] for name in names if SIMULATED_PREFIX + name in cases}
    errors = {name: errors_pct(rows[SIMULATED_PREFIX + name], rows[name]) for name, rows in used.items()}
    errors["dram_bytes, over 1 MB"] = errors["dram_bytes"][used["dram_bytes"]["dram_bytes"] > 1e6]
    conflicted = used["shared_bank_conflicts"].eval("shared_bank_conflicts > 0.1 * shared_wavefronts")
    errors["shared_bank_conflicts, over 10% of wavefronts"] = errors["shared_bank_conflicts"][conflicted]
    table = {
        name: {
            "cases": len(error),
            "median error %": error.abs().median(),
            **{f"within {limit}%": 100 * (error.abs() <= limit).mean() for limit in (1, 10, 25)},
        }
        for name, error in errors.items()
        if len(error)
    }
    print("Against ncu, where it counted any:", pd.DataFrame(table).T.round(1).to_string(), sep="\n")
    for name in ("warp_instructions", "global_sectors", "l2_sectors", "dram_bytes, over 1 MB"):
        show_worst(name, errors.get(name, pd.Series()), worst)


def compare_times(cases: pd.DataFrame, worst: int) -> None:
    error = errors_pct(cases[AT_MEASURED_CLOCK], cases["time_s"])
    groups = cases["role"].mask(cases["reserved"], "application, reserved")
    by_family = error.abs().groupby([groups, cases["family"]]).mean()
    table = error.abs().groupby(groups).agg(["size", "mean", "median", lambda each: each.quantile(0.9)])
    table.columns = ["cases", "mean error %", "median", "90th percentile"]
    table["mean over families"] = by_family.groupby(level=0).mean()
    print(
        "\nTime at the measured clock (constants are fitted on calibration):",
        table.round(1).to_string(),
        sep="\n",
    )
    show_worst("time by family", by_family, worst)
    show_worst("time", error, worst)


def show_worst(title: str, errors: pd.Series, count: int) -> None:
    if count and len(errors):
        worst = errors.sort_values(key=abs, ascending=False).head(count)
        print(f"\nLargest errors (%) in {title}:", worst.round(1).to_string(header=False), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="h100")
    parser.add_argument("--reserved", action="store_true")
    parser.add_argument("--worst", type=int, default=0)
    options = parser.parse_args()
    study = powerstudy.load(options.study)
    times = study.tables["simulated"].groupby("case")[AT_MEASURED_CLOCK].sum()
    cases = study.cases.set_index("case").join(times, how="inner")
    print(f"{len(cases)} of {len(study.cases)} cases of {study.info['gpu']['name']} are simulated.\n")
    compare_counters(cases.copy(), options.worst)
    compare_times(cases if options.reserved else cases[~cases["reserved"]], options.worst)


if __name__ == "__main__":
    main()

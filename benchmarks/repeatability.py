"""Measures 50 of a study's cases again, on a GPU, and gives the spread between the two measurements.

python benchmarks/repeatability.py OUT.csv [STUDY]
"""

import sys

import pandas as pd

import powerstudy
from powerstudy.workloads.discovery import suite

CASES, SEED = 50, 0


def main(out: str, study: str = "h100") -> None:
    by_name = {case.name: case for each in suite() for case in each.cases}
    # As `measure` gave them, like the second ones.
    measured = powerstudy.load(study).tables["power"].drop_duplicates("case").set_index("case")
    first = measured.sample(CASES, random_state=SEED)[["power_w", "time_s"]]
    again = [powerstudy.measure(by_name[name].build("cuda").launch) for name in first.index]
    second = pd.DataFrame([(each.power_w, each.time_s) for each in again], first.index, first.columns)
    first.join(second, rsuffix="_again").to_csv(out)
    print((100 * (second / first - 1).abs()).describe(percentiles=[0.5, 0.9]).round(2).add_suffix("_pct"))


if __name__ == "__main__":
    main(*sys.argv[1:])

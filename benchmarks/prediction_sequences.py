"""Launches that take turns, one of which would reach the power limit alone.

python benchmarks/prediction_sequences.py collect OUT    on the GPU, offline
python benchmarks/prediction_sequences.py score OUT      anywhere

The launches are cases of the `h100` study, so this tests how they add up, not how well each is predicted.
"""

import sys
from itertools import cycle
from pathlib import Path

import pandas as pd

import powerstudy
from powerstudy.workloads.discovery import suite

SEED, PAIRS = 0, 16
HOT_TIME_SHARES = (0.3, 0.5, 0.7, 0.85)
QUANTITIES = ["power_w", "time_s", "energy_j"]
CASES = {case.name: case for each in suite() for case in each.cases}


def draw_pairs():
    cases = powerstudy.load("h100").cases.query("role == 'application' and 50e-6 < sim_time_s < 1e-3")
    cases = cases[cases["launch_count"] == 1].sample(frac=1, random_state=SEED)
    slowed = cases["power_limited"] & (cases["sm_clock_hz"] < 0.95 * cases["sm_clock_hz"].max())
    hot = cases[slowed].groupby("family").head(2)
    cool = cases[cases["power_w"] < 600].drop_duplicates("family").head(PAIRS)
    for other, first, share in zip(cool.itertuples(), cycle(hot.itertuples()), cycle(HOT_TIME_SHARES)):
        ratio = share / (1 - share) * other.time_s / first.time_s
        calls = {"hot_calls": max(round(ratio), 1), "cool_calls": max(round(1 / ratio), 1)}
        yield {"hot": first.case, "cool": other.case, **calls}


def in_turn(pair, device):
    hot, cool = (CASES[pair[side]].build(device).launch for side in ("hot", "cool"))
    return lambda: [launch() for launch in [hot] * pair["hot_calls"] + [cool] * pair["cool_calls"]]


def collect(out):
    out.mkdir(parents=True, exist_ok=True)
    rows = [pair | vars(powerstudy.measure(in_turn(pair, "cuda"))) for pair in draw_pairs()]
    kept = ["hot", "cool", "hot_calls", "cool_calls", *QUANTITIES, "sm_clock_hz", "power_limited"]
    pd.DataFrame(rows)[kept].to_csv(out / "measured.csv", index=False)


def score(out):
    measured = pd.read_csv(out / "measured.csv")
    predictions = [powerstudy.predict(in_turn(pair, "cpu")) for pair in measured.to_dict("records")]
    alone = pd.DataFrame(
        each.launches[QUANTITIES[1:]].mul(each.launches["calls"], axis=0).sum() for each in predictions
    )
    predicted = {
        "in turn": pd.DataFrame({name: getattr(each, name) for name in QUANTITIES} for each in predictions),
        "each alone": alone.assign(power_w=alone["energy_j"] / alone["time_s"]),
    }
    errors_pct = pd.concat(
        {way: 100 * (table[QUANTITIES] / measured[QUANTITIES] - 1) for way, table in predicted.items()},
        axis=1,
    )
    print(
        errors_pct.set_axis(measured["hot"].str[:24] + " + " + measured["cool"].str[:24]).round(1).to_string()
    )
    print(pd.DataFrame({"mean error %": errors_pct.abs().mean(), "bias %": errors_pct.mean()}).round(1))


if __name__ == "__main__":
    {"collect": collect, "score": score}[sys.argv[1]](Path(sys.argv[2]))

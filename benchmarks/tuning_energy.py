"""`autotune` against an exhaustive sweep and against `triton.autotune`.

    python benchmarks/tuning_energy.py collect OUT            on the GPU, offline
    python benchmarks/tuning_energy.py score OUT [--gpu STUDY]    anywhere

Collecting needs no study: it measures every config once. Scoring replays autotune's search on those
measurements, with the predictions of --gpu, or with none.
"""

import argparse
from pathlib import Path

import pandas as pd
import triton
from joblib import Parallel, delayed
from tuning_kernels import TUNABLES, compile_ahead

import powerstudy
from powerstudy.tuning.search import Cost, Goal, search

REQUIRED_EXCESS_PCT, REQUIRED_SHARE = 2, 0.25


def collect(out):
    import torch

    out.mkdir(parents=True, exist_ok=True)
    major, minor = torch.cuda.get_device_capability()
    Parallel(-1)(
        delayed(compile_ahead)(name, number, 10 * major + minor)
        for name, tunable in TUNABLES.items()
        for number in range(len(tunable.configs))
    )
    for name, tunable in TUNABLES.items():
        arguments = tunable.arguments("cuda")
        theirs = triton.autotune(tunable.configs, ["n"])(tunable.kernel)
        ours = powerstudy.autotune(tunable.configs, ["n"], exhaustive=True, cache_results=False)(
            tunable.kernel
        )
        for tuner in (theirs, ours):
            tunable.launch(tuner, arguments)
        chosen = [config is theirs.best_config for config in tunable.configs]
        ours.sweep.assign(triton_chose=chosen).to_csv(out / f"{name}.csv", index=False)
        print(name, "measured", flush=True)


def replayed(sweep, predicted):
    found = search(
        Goal(),
        predicted,
        lambda number: sweep["brief_time_s"][number],
        lambda number: Cost(sweep["time_s"][number], sweep["power_w"][number]),
    )
    ours, theirs = sweep[found["chosen"]].iloc[0], sweep[sweep["triton_chose"]].iloc[0]
    return {
        "configs": len(sweep),
        "timed": found["brief_time_s"].count(),
        "measured": found["power_w"].count(),
        "above_least_pct": 100 * (ours["energy_j"] / sweep["energy_j"].min() - 1),
        "saved_against_triton_pct": 100 * (1 - ours["energy_j"] / theirs["energy_j"]),
        "slower_than_triton_pct": 100 * (ours["time_s"] / theirs["time_s"] - 1),
    }


def score(out, gpu):
    rows = {}
    for name, tunable in TUNABLES.items():
        predictions = [powerstudy.predict(launch, gpu) for launch in tunable.launches("cpu")] if gpu else []
        costs = [Cost(each.time_s, each.power_w) for each in predictions] or [None] * len(tunable.configs)
        rows[name] = replayed(pd.read_csv(out / f"{name}.csv"), costs)
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())
    print(
        f"Required: within {REQUIRED_EXCESS_PCT}% of the least, with at most {REQUIRED_SHARE:.0%} measured."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["collect", "score"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--gpu")
    arguments = parser.parse_args()
    if arguments.step == "collect":
        collect(arguments.out)
    else:
        score(arguments.out, arguments.gpu)


if __name__ == "__main__":
    main()

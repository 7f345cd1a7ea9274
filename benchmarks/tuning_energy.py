"""`autotune` against an exhaustive sweep and against `triton.autotune`.

    python benchmarks/tuning_energy.py collect OUT [--gpu STUDY]    on the GPU, offline
    python benchmarks/tuning_energy.py score OUT                    anywhere

For each kernel, both tuners choose as they would for a user. Then `measure` sweeps every config anew. Both
choices are scored on that sweep, so noise that misled a tuner counts against it. Each kernel is saved as it
ends, and a second `collect` goes on with the rest.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
import triton
from joblib import Parallel, delayed
from tuning_kernels import TUNABLES, compile_ahead

import powerstudy
from powerstudy.simulation.warming import warm_simulator

REQUIRED_EXCESS_PCT, REQUIRED_SHARE = 2, 0.25


def collect(out, gpu):
    import torch

    out.mkdir(parents=True, exist_ok=True)
    waiting = {name: each for name, each in TUNABLES.items() if not (out / f"{name}.csv").exists()}
    major, minor = torch.cuda.get_device_capability()
    compiling = [
        delayed(compile_ahead)(name, number, 10 * major + minor)
        for name, tunable in waiting.items()
        for number in range(len(tunable.configs))
    ]
    Parallel(-1, batch_size=1)([delayed(warm_simulator)(), *compiling])
    for name, tunable in waiting.items():
        started_s = time.monotonic()
        tuned_and_swept(tunable, gpu).to_csv(out / f"{name}.csv", index=False)
        print(f"{name}: {time.monotonic() - started_s:.0f} s", flush=True)


def tuned_and_swept(tunable, gpu):
    """`autotune`'s own table, with Triton's choice and the sweep's measurements beside it."""
    arguments, tuning_s = tunable.arguments("cuda"), {}
    ours = powerstudy.autotune(tunable.configs, ["n"], gpu=gpu, cache_results=False)(tunable.kernel)
    theirs = triton.autotune(tunable.configs, ["n"])(tunable.kernel)
    for name, tuner in {"tuning_s": ours, "triton_tuning_s": theirs}.items():
        started_s = time.monotonic()
        tunable.launch(tuner, arguments)
        tuning_s[name] = time.monotonic() - started_s
    swept = [powerstudy.measure(launch) for launch in tunable.launches(arguments)]
    return ours.sweep.assign(
        triton_chose=[config is theirs.best_config for config in tunable.configs],
        swept_time_s=[each.time_s for each in swept],
        swept_energy_j=[each.energy_j for each in swept],
        **tuning_s,
    )


def scored(sweep):
    ours, theirs = (sweep[sweep[column]].iloc[0] for column in ("chosen", "triton_chose"))
    return {
        "configs": len(sweep),
        "timed": sweep["brief_time_s"].count(),
        "measured": sweep["power_w"].count(),
        "above_least_pct": 100 * (ours["swept_energy_j"] / sweep["swept_energy_j"].min() - 1),
        "saved_against_triton_pct": 100 * (1 - ours["swept_energy_j"] / theirs["swept_energy_j"]),
        "slower_than_triton_pct": 100 * (ours["swept_time_s"] / theirs["swept_time_s"] - 1),
        # Between the tuner's measurement of a config and the sweep's.
        "noise_pct": 100 * (sweep["energy_j"] / sweep["swept_energy_j"] - 1).abs().mean(),
        **ours[["tuning_s", "triton_tuning_s"]],
    }


def score(out):
    saved = {name: path for name in TUNABLES if (path := out / f"{name}.csv").exists()}
    rows = {name: scored(pd.read_csv(path)) for name, path in saved.items()}
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())
    print(
        f"{len(rows)} of {len(TUNABLES)} kernels. Required: within {REQUIRED_EXCESS_PCT}% of the least, "
        f"with at most {REQUIRED_SHARE:.0%} measured."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["collect", "score"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--gpu", help="Default: the shipped study of the same model.")
    arguments = parser.parse_args()
    if arguments.step == "collect":
        collect(arguments.out, arguments.gpu)
    score(arguments.out)


if __name__ == "__main__":
    main()

"""`predict` against measurements, on kernels and operators that are in no study.

    python benchmarks/prediction_accuracy.py collect OUT [--only kernels|operators]    on the GPU, offline
    python benchmarks/prediction_accuracy.py score OUT [--gpu STUDY]                   anywhere

Collecting needs no study. It measures every case, and profiles the operators in one run of
`ncu --set full --clock-control none`, with ncu's default of cold caches.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from full_profile import profile_script

import powerstudy
from powerstudy.prediction import predict_each
from powerstudy.studies.power import at_usual_temperature, board_correction

FILES = {name: Path(__file__).with_name(f"prediction_{name}.py") for name in ("kernels", "operators")}
# Required, and the goal.
TARGETS_PCT = {"kernels": {"power": (8, 4.5), "energy": (13, 6)}, "operators": {"power": (8, 4)}}
RANGE = "operator_"


def collect(out, parts):
    out.mkdir(parents=True, exist_ok=True)
    powerstudy.collect([FILES[part] for part in parts], out=out / "measured", counters=False, simulate=False)
    print(powerstudy.load(out / "measured").failures.to_string())
    if "operators" in parts:
        profile_script(out / "operators", __file__, "launch", out)


def launch_operators():
    """Runs under ncu."""
    import torch

    from powerstudy.workloads.discovery import find_workloads

    for case in find_workloads([FILES["operators"]])[0].cases:
        work = case.build("cuda")
        work()
        torch.cuda.synchronize()
        torch.cuda.profiler.start()
        marker = torch.cuda.nvtx.range_start(RANGE + case.axes["name"])
        work()
        torch.cuda.synchronize()
        torch.cuda.nvtx.range_end(marker)
        torch.cuda.profiler.stop()


def predicted_kernels(gpu):
    fields = ("power_w", "power_low_w", "power_high_w", "time_s", "energy_j", "outside_study")
    predictions = {name: job() for name, job in predict_each(FILES["kernels"], gpu).items()}
    return pd.DataFrame(
        [[getattr(each, name) for name in fields] for each in predictions.values()], list(predictions), fields
    )


def predicted_operators(profile, gpu):
    listed = powerstudy.read(profile.with_suffix(".csv"))
    ranges = listed[next(name for name in listed.columns if "Start/Stop_Range" in name)]
    rows = powerstudy.predict(profile, gpu).launches
    assert len(rows) == len(listed), "ncu failed on some launches, so they cannot be told apart"
    cases = "operator[name=" + ranges.rename("case").str.extract(RANGE + r"(\w+)", expand=False) + "]"
    powers = ["power_w", "power_low_w", "power_high_w"]
    totals = rows[powers].mul(rows["time_s"], axis=0).join(rows[["time_s", "energy_j"]]).groupby(cases).sum()
    totals[powers] = totals[powers].div(totals["time_s"], axis=0)
    return totals.assign(outside_study=rows["outside_study"].ne("").groupby(cases).any())


def as_on_board_of(study, measured):
    """The power that the study's own board would draw, from the reference loads that both ran."""
    own, theirs = measured.info["boards"][0], study.info.get("boards", [None])[0]
    cases = measured.cases.set_index("case")
    if theirs in (own, None):
        return cases["power_w"]
    references = pd.concat([at_usual_temperature(each.tables)[1] for each in (measured, study)])
    gain, offset_w = board_correction(references, own, theirs)
    return cases["power_w"].where(cases["power_limited"], gain * cases["power_w"] + offset_w)


def report(title, part, predicted, measured, study):
    cases = measured.cases.set_index("case").reindex(predicted.index)
    columns = {"power": "power_w", "time": "time_s", "energy": "energy_j"}
    errors = pd.DataFrame(
        {name: 100 * (predicted[column] / cases[column] - 1) for name, column in columns.items()}
    )
    covered = cases["power_w"].between(predicted["power_low_w"], predicted["power_high_w"])
    shown = errors.add_suffix("_error_pct").assign(
        measured_w=cases["power_w"], outside=predicted["outside_study"]
    )
    print(f"\n{title}: {errors['power'].count()} measured of {len(errors)}\n{shown.round(1).to_string()}")
    for name, (required, goal) in TARGETS_PCT[part].items():
        print(f"{name}: {errors[name].abs().mean():.2f}%, required {required}%, goal {goal}%")
    same_board = np.abs(predicted["power_w"] / as_on_board_of(study, measured) - 1).mean()
    print(
        f"time: {errors['time'].abs().mean():.2f}%. Power, corrected to the study's board: {same_board:.2%}."
    )
    print(f"The 90% interval holds {covered.sum()} of {errors['power'].count()}.")


def score(out, gpu, parts):
    measured, study = powerstudy.load(out / "measured"), powerstudy.load(gpu)
    assert measured.info["gpu"]["name"] == study.info["gpu"]["name"], "The study is of another GPU"
    assert not set(measured.cases["family"]) & set(study.cases["family"]), "The study has seen these"
    if "kernels" in parts:
        report("Triton kernels", "kernels", predicted_kernels(study), measured, study)
    for suffix, title in ((".csv", "without opcodes"), (".ncu-rep", "with opcodes")):
        if "operators" in parts and (profile := out / f"operators{suffix}").exists():
            report(f"Operators, {title}", "operators", predicted_operators(profile, study), measured, study)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["collect", "launch", "score"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--gpu", default="h100")
    parser.add_argument("--only", choices=list(FILES))
    arguments = parser.parse_args()
    parts = [arguments.only] if arguments.only else list(FILES)
    if arguments.step == "collect":
        collect(arguments.out, parts)
    elif arguments.step == "launch":
        launch_operators()
    else:
        score(arguments.out, arguments.gpu, parts)


if __name__ == "__main__":
    main()

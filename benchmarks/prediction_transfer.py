"""How well a quick study without counters, leaning on another GPU's, stands in for a full one.

    python benchmarks/prediction_transfer.py [STUDY] [--lender STUDY] [--quick STUDY]

Each fold's families are held out of the quick study, the lender and the full study alike, and all predict
from the simulator's metrics. With --quick, the quick study is one that `collect --quick` wrote, and it
simulates the held-out cases with its own timing constants, which takes minutes. Without, it is those cases of
STUDY, and enjoys the full study's constants.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pandas as pd

import powerstudy
from powerstudy.analysis import Predictor
from powerstudy.analysis.pipeline import DEFAULT_FOLDS
from powerstudy.analysis.validation.folds import grouped_folds
from powerstudy.collection.plan import choose_cases
from powerstudy.simulation.gpus import SIMULATOR
from powerstudy.simulation.refresh import affordable_jobs, simulate_cases, simulate_study
from powerstudy.studies import StudyWriter
from powerstudy.workloads.discovery import suite

REQUIRED_POINTS = 1.5


def part_of(study, cases):
    return SimpleNamespace(name=study.name, info=study.info, cases=cases)


def simulated_anew(study):
    """A copy, as today's `collect` would have left it."""
    with TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(study, Path(scratch) / "quick"))
        simulate_study(folder)
        return powerstudy.load(folder)


def as_simulated_for(quick, study):
    """The study's cases, with the application ones simulated on the quick study's timing constants."""
    applications = set(study.cases.loc[study.cases["role"] == "application", "case"])
    with TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(study.path, Path(scratch) / study.name))
        with StudyWriter(folder) as writer:
            writer.update_info(**{SIMULATOR: quick.info[SIMULATOR]})
            simulate_cases(writer, applications, affordable_jobs(), None)
        return powerstudy.load(folder).cases


def errors_pct(study, lender, quick_cases, as_quick_sees):
    """The mean over application families of each way's mean error."""
    cases, errors = study.cases[study.cases["sim_time_s"] > 0], []
    scored = (cases["role"] == "application").to_numpy()
    for _, test in grouped_folds(cases["family"].to_numpy(), scored, DEFAULT_FOLDS):
        held = cases.iloc[test]
        full, lent, quick = (
            part_of(each, table[~table["family"].isin(held["family"])])
            for each, table in ((study, study.cases), (lender, lender.cases), (study, quick_cases))
        )
        ways = {
            "full": (full, None, held),
            "quick and lender": (quick, lent, as_quick_sees.loc[held.index]),
            "quick": (quick, None, as_quick_sees.loc[held.index]),
            "lender": (lent, None, held),
        }
        predicted = pd.DataFrame(
            {
                name: Predictor(own, "simulator", other).predict(asked)["power_w"]
                for name, (own, other, asked) in ways.items()
            }
        )
        errors.append((predicted.div(held["power_w"], axis=0) - 1).abs().groupby(held["family"]).mean())
    return 100 * pd.concat(errors).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="h200")
    parser.add_argument("--lender", default="h100")
    parser.add_argument("--quick")
    arguments = parser.parse_args()
    study, lender = powerstudy.load(arguments.study), powerstudy.load(arguments.lender)
    if arguments.quick:
        quick = simulated_anew(arguments.quick)
        errors = errors_pct(study, lender, quick.cases, as_simulated_for(quick, study))
    else:
        names = [case.name for case in choose_cases(suite(), quick=True)]
        errors = errors_pct(study, lender, study.cases[study.cases["case"].isin(names)], study.cases)
    print(errors.round(2).to_string())
    print(f"Gap: {errors['quick and lender'] - errors['full']:.2f} points, required {REQUIRED_POINTS}")


if __name__ == "__main__":
    main()

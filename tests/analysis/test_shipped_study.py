"""The real studies."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from powerstudy import load
from powerstudy.analysis.insight.classic import classic_tables
from powerstudy.analysis.insight.comparison import comparison_tables
from powerstudy.analysis.insight.components import efficiency_tables
from powerstudy.analysis.models.catalogue import Sample
from powerstudy.analysis.pipeline import DEFAULT_FOLDS
from powerstudy.analysis.sources import open_problem
from powerstudy.analysis.summary import _by_pace


@pytest.fixture(scope="module")
def problem():
    return open_problem(load("h100"), None, None, [])


def test_the_counter_models_see_exactly_the_profiled_cases():
    study = load("h100")
    counters = study.tables["counters"]
    half = counters[counters["case"].isin(counters["case"].unique()[::2])]
    problem = open_problem(replace(study, tables=study.tables | {"counters": half}), None, None, [])
    profiled = problem.cases.dropna(subset="warp_instructions")
    assert len(profiled) < 0.6 * len(problem.cases)
    assert list(problem.rows_with("counters")["case"]) == list(profiled["case"])
    assert Sample.of(problem, "counters").rates.filter(like="_per_s").notna().all(axis=None)


@pytest.mark.parametrize(("feature_set", "most_error_pct"), [("counters", 4.5), ("simulator", 8)])
@pytest.mark.parametrize("name", ["h100", "h200"])
def test_the_hybrid_predicts_unseen_families(name, feature_set, most_error_pct):
    problem = open_problem(load(name), None, None, [])
    sample, rows = Sample.of(problem, feature_set), problem.rows_with(feature_set)
    held_out = pd.concat(
        rows.iloc[test].assign(**sample.predict("hybrid", sample.fit("hybrid", train), test))
        for train, test in sample.folds(DEFAULT_FOLDS)
    )
    errors_pct = 100 * (held_out["predicted"] / held_out["measured"] - 1).abs()
    assert errors_pct.groupby(held_out["family"]).mean().mean() <= most_error_pct
    assert 0.85 <= held_out["measured"].between(held_out["low"], held_out["high"]).mean() <= 0.95


def test_work_on_zeros_is_drawn_but_not_ranked(problem):
    tables = efficiency_tables(problem)
    assert tables["roofline"]["case"].str.contains("data=zeros").any()
    assert not tables["efficiency"]["case"].str.contains("data=(?:zeros|constant|sparse)").any()


def test_a_load_that_saturates_has_no_cost_per_sm(problem):
    assert list(classic_tables(problem)["sm_power"]["load"]) == ["compute"]


def test_a_comparison_tells_apart_the_cases_that_other_memory_speeds_up(problem):
    other = open_problem(load("h200"), None, None, [])
    launch_only = [replace(each, features={"launch": each.features["launch"]}) for each in (problem, other)]
    (sentence,) = _by_pace(comparison_tables(launch_only, 2)["paired_cases"], "h200")
    assert re.search(
        r"0\.9\d in the \d+ cases that take as long.*1\.1\d in the \d+ cases that take over", sentence
    )

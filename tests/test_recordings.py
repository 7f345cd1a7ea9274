"""Output of the real tools and sensors, through the code that reads it."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerstudy
from powerstudy.derivation import derive_metrics
from powerstudy.measurement.steady import Run, estimate
from powerstudy.profiler.counters import metrics_by_run
from powerstudy.profiler.ncu import counters_by_range
from powerstudy.sensors.sources import SampleBuffer
from powerstudy.workloads.discovery import suite
from powerstudy.workloads.fingerprint import fingerprint

RECORDINGS = Path(__file__).parent / "recordings"


@pytest.fixture(scope="module")
def h100():
    return powerstudy.load("h100")


def test_ncus_output_splits_into_cases_with_the_counts_that_the_kernels_imply():
    warm, replayed = (
        counters_by_range(RECORDINGS / f"ncu_run_{run}.csv", metrics)
        for run, metrics in enumerate(metrics_by_run(()))
    )
    assert {case: len(launches) for case, launches in warm.items()} == {0: 1, 1: 2, 2: 1}
    assert 1e-6 < warm[0][0]["time_s"] < 1e-3
    launches = derive_metrics(pd.DataFrame([*replayed[0], replayed[1][0], *replayed[2]]))
    assert launches["global_store_sectors"][[0, 2]].tolist() == [2**22 * 4 / 32, 2**20 * 4 / 32]
    assert launches["tensor_bf16_flops"].tolist() == [0, 2 * 1024**3, 0]
    assert launches["opcode_exit"][0] == 4096 * 4


def test_a_trace_and_a_log_give_the_power_that_the_meter_gave(tmp_path):
    imported = powerstudy.import_files(
        [RECORDINGS / "overlap_trace.json.gz", RECORDINGS / "overlap_smi.csv"], tmp_path
    )
    # From `measure`, just before the trace.
    assert sorted(imported.cases["power_w"]) == approx([391.6, 512.5, 702.1], rel=0.02)
    assert len(imported.unmatched) == 2


def recorded_run(row):
    times_s = np.array(row["sample_times_s"])
    return Run(
        times_s,
        np.array(row["sample_powers_w"]),
        np.arange(0.003, times_s[-1], 0.003),
        1,
        row.get("capped_until_s", times_s[-1]),
    )


def test_a_load_at_the_limit_is_not_read_from_its_overshoot(h100):
    limited = h100.tables["power"].query("power_limited").to_dict("records")
    overshoots_w = []
    for run in map(recorded_run, limited):
        early = run.sample_times_s < 0.3
        short = dataclasses.replace(
            run, sample_times_s=run.sample_times_s[early], sample_powers_w=run.sample_powers_w[early]
        )
        if short.sample_powers_w[-4:].mean() > 700:
            overshoots_w.append(short.sample_powers_w[-4:].mean())
            assert estimate(short, SampleBuffer.response, 700) is None
        assert estimate(run, SampleBuffer.response, 700).power_w == approx(700, rel=0.02)
    assert max(overshoots_w) > 750


def first_final_estimate(samples):
    for count in range(1, len(samples) + 1):
        seen = samples[:count]
        row = {"sample_times_s": seen["time_s"], "sample_powers_w": seen["power_w"]}
        row["capped_until_s"] = (seen["time_s"] * seen.get("capped", 0)).max()
        result = estimate(recorded_run(row), SampleBuffer.response, 700)
        if result and result.final:
            return result
    return None


def test_a_flat_stretch_between_two_steps_of_power_is_not_steady():
    loads = dict(list(pd.read_csv(RECORDINGS / "after_tensor_work.csv").groupby("load")))
    # It ends on 80 ms that are flat, and 6% too high.
    assert loads["determinant"]["power_w"].tail(4).tolist() == approx([435] * 4, rel=0.003)
    assert first_final_estimate(loads["determinant"]) is None
    later_w = loads["relu"].query("time_s > 1")["power_w"].mean()
    assert first_final_estimate(loads["relu"]).power_w == approx(later_w, rel=0.005)


def test_the_low_clock_that_the_limiter_leaves_behind_is_waited_out():
    samples = pd.read_csv(RECORDINGS / "after_the_limit.csv")
    later_w = samples.query("time_s > 1")["power_w"].mean()
    assert first_final_estimate(samples).power_w == approx(later_w, rel=0.005)
    # Power is flat meanwhile, so the samples alone do not show it.
    assert first_final_estimate(samples.drop(columns="capped")).power_w < 0.98 * later_w


@pytest.mark.parametrize("name", ["h100", "h200"])
def test_a_shipped_study_is_of_todays_suite_and_spans_the_range_of_power(name):
    study = powerstudy.load(name)
    stored = study.tables["cases"].set_index("case")["fingerprint"].to_dict()
    assert stored == {case.name: fingerprint(each) for each in suite() for case in each.cases}
    applications_w = study.cases.query("role == 'application'")["power_w"]
    assert np.histogram(applications_w, bins=range(100, 800, 100))[0].min() >= 30
    assert (study.cases[["power_w", "time_s"]] > 0).all(axis=None)
    assert sum(path.stat().st_size for path in study.path.iterdir()) < 5e6

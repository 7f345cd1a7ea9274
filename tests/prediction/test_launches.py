from pathlib import Path

import numpy as np
import pytest
import torch

import powerstudy
from powerstudy import PowerstudyError, predict, simulate
from powerstudy.analysis import Predictor
from powerstudy.prediction.lines import UNCHARGED
from powerstudy.prediction.pareto import pareto_front
from tests.prediction.invented import CLOCK_HZ, LAW, STATIC_W, invented_cases, lawful_power_w, write_study
from tests.prediction.kernels import polynomial

SHIPPED_H100 = Path(powerstudy.__file__).parent / "studies" / "h100"
FIRST_FORMAT = Path(__file__).parents[1] / "studies" / "format_1"


@pytest.mark.parametrize("fill", [torch.zeros, torch.rand])
def test_power_follows_the_law_behind_the_study(study, fill):
    launch = polynomial(2**24, fill=fill)
    row = simulate(launch, study).iloc[0]
    expected_w = lawful_power_w([row.get(name, 0) / row["time_s"] for name in LAW], row["load_toggle_share"])

    prediction = predict(launch, study.path)

    assert prediction.power_w == pytest.approx(expected_w, rel=0.04)
    assert prediction.power_low_w < prediction.power_w < prediction.power_high_w
    assert prediction.time_s == pytest.approx(row["time_s"], rel=0.01)
    assert prediction.energy_j == pytest.approx(prediction.power_w * prediction.time_s)
    assert prediction.breakdown.sum() == pytest.approx(prediction.power_w)
    assert prediction.breakdown["static"] == pytest.approx(STATIC_W, rel=0.03)
    assert prediction.breakdown.drop("static").idxmax() == prediction.bottleneck == "DRAM"
    assert not prediction.power_limited


def test_time_is_corrected_where_the_study_shows_the_simulator_too_fast(tmp_path):
    cases = invented_cases(families=24)
    streaming = (cases["dram_read_bytes"] + cases["dram_write_bytes"]) / cases["time_s"] > 4e11
    cases.loc[streaming, "time_s"] *= 1.2
    study = write_study(tmp_path / "study", cases)
    for launch, factor in ((polynomial(2**24), 1.2), (polynomial(turns=1000), 1.0)):
        expected_s = factor * simulate(launch, study)["time_s"].item()
        assert predict(launch, study).time_s == pytest.approx(expected_s, rel=0.05)


def test_a_study_from_another_simulator_is_pointed_out():
    launch = polynomial()
    assert not any("powerstudy simulate" in note for note in predict(launch, SHIPPED_H100).notes)
    assert any("powerstudy simulate" in note for note in predict(launch, FIRST_FORMAT).notes)


def test_launches_add_up_to_the_total(study):
    copy, compute = polynomial(), polynomial(turns=300)
    prediction = predict(lambda: (copy(), compute()), study)
    rows = prediction.launches
    assert len(rows) == 2
    assert prediction.energy_j == pytest.approx(rows["energy_j"].sum())
    assert prediction.time_s == pytest.approx(rows["time_s"].sum())
    assert rows["power_w"].min() < prediction.power_w < rows["power_w"].max()


def test_the_nearest_cases_load_the_same_parts(study):
    measured = study.cases.set_index("case")
    shares = measured[list(LAW)].div(measured["time_s"], axis=0) / [peak for peak, _, _ in LAW.values()]
    nearest = predict(polynomial(turns=300), study).nearest
    assert shares.loc[nearest["case"][0]].idxmax() == "opcode_ffma"
    assert nearest["power_w"].tolist() == measured.loc[nearest["case"], "power_w"].tolist()


def test_a_low_power_limit_lowers_the_clock_and_lengthens_the_launch(study, tmp_path):
    limited = write_study(tmp_path / "limited", invented_cases(limit_w=260.0))
    launch = polynomial(turns=1000)
    free, held = predict(launch, study), predict(launch, limited)
    clock_ratio = ((260 - STATIC_W) / (free.power_w - STATIC_W)) ** 0.5
    assert held.power_limited
    assert held.power_w == pytest.approx(260, rel=0.01)
    assert held.launches["sm_clock_hz"][0] == pytest.approx(clock_ratio * CLOCK_HZ, rel=0.05)
    assert held.time_s == pytest.approx(free.time_s / clock_ratio, rel=0.06)


def test_launches_in_turn_share_the_power_limit(study, tmp_path):
    hot, cool = polynomial(turns=1000), polynomial(2**24, turns=0)

    def both():
        return hot(), cool(), cool()

    free = predict(both, study)
    hot_w = free.launches["power_w"][0]
    between, below = (
        predict(both, write_study(tmp_path / f"{limit_w:.0f}", invented_cases(limit_w=limit_w)))
        for limit_w in ((free.power_w + hot_w) / 2, 0.9 * free.power_w)
    )
    assert between.launches["power_limited"][0]
    assert not between.power_limited
    assert (between.power_w, between.time_s) == pytest.approx((free.power_w, free.time_s), rel=0.03)
    assert below.power_limited
    assert below.power_w == pytest.approx(0.9 * free.power_w, rel=0.01)
    assert below.in_turn["sm_clock_hz"].nunique() == 1
    for each in between, below:
        assert each.power_low_w < each.power_w <= each.power_high_w
        assert each.breakdown.sum() == pytest.approx(each.power_w)
        assert each.lines["energy_j"].sum() == pytest.approx(each.energy_j)


def test_energy_goes_to_the_lines_that_spend_it(study):
    computing, copying = (predict(polynomial(2**24, turns), study) for turns in (1000, 0))
    assert computing.lines["source"][0] == "total = total * x + x"
    assert computing.lines["file"][0].endswith("kernels.py")
    assert computing.lines["energy_j"].sum() == pytest.approx(computing.energy_j)
    top = copying.lines[copying.lines["source"] != UNCHARGED].head(2)
    assert sorted(top["source"]) == ["tl.store(out_ptr + offsets, total)", "x = tl.load(x_ptr + offsets)"]
    assert top["component"].tolist() == ["DRAM", "DRAM"]


def test_a_kernel_with_work_that_the_study_lacks_is_flagged(study):
    prediction = predict(polynomial(), study)
    assert prediction.outside_study
    assert "outside what the study covers: no measured case has" in prediction.notes[0]


def test_only_cases_beyond_the_study_are_outside_it(study):
    cases = study.cases.head(4).copy()
    cases.loc[1, "sim_dram_read_bytes"] = 20 * LAW["dram_read_bytes"][0] * cases["sim_time_s"][1]
    events = [f"sim_{name}" for name in LAW]
    highest = study.cases[events].div(study.cases["sim_time_s"], axis=0).max()
    cases.loc[2, events] = highest * cases["sim_time_s"][2]
    cases["sim_tensor_fp8_flops"] = [0, 0, 0, 1e12]
    predictor = Predictor(study, "simulator")
    rates = predictor.rates(cases)
    inside, fast, mixed, unseen = predictor.fit_for(rates).explain(rates).outside
    assert inside == ""
    assert "dram_read_bytes is 20.0 times the highest" in fast
    assert "mix of work" in mixed
    assert "no measured case has tensor_fp8_flops" in unseen


def test_meta_tensors_widen_the_interval(study):
    real, meta = (
        predict(polynomial(2**24, fill=lambda n, d=d: torch.ones(n, device=d)), study)
        for d in ("cpu", "meta")
    )
    assert meta.power_high_w / meta.power_low_w > real.power_high_w / real.power_low_w
    assert any("Meta tensors" in note for note in meta.notes)


def test_a_workload_is_predicted_case_by_case(study):
    @powerstudy.workload(turns=[0, 100])
    def horner(device, turns):
        return polynomial(turns=turns)

    assert predict(horner.cases[1], study).name == "horner[turns=100]"
    with pytest.raises(PowerstudyError, match="horner has 2 cases"):
        predict(horner, study)


def test_the_default_gpu_is_the_shipped_h100(shipped):
    with pytest.raises(PowerstudyError, match=r"no study of that name ships.*\n.*collect --quick"):
        predict(polynomial())
    write_study(shipped / "h100", invented_cases())
    assert predict(polynomial()).gpu == "h100"


def test_a_study_without_simulator_columns_says_how_to_get_them(tmp_path):
    cases = invented_cases()
    bare = write_study(tmp_path / "bare", cases.drop(columns=cases.filter(like="sim_").columns))
    with pytest.raises(PowerstudyError, match="powerstudy simulate"):
        predict(polynomial(), bare)


def test_the_pareto_front_is_what_nothing_dominates():
    points = np.random.default_rng(0).integers(0, 12, (60, 2)).astype(float)
    points[:, 1] += 12 - points[:, 0]
    points[3] = np.nan, 0
    dominated = [((points <= each).all(axis=1) & (points < each).any(axis=1)).any() for each in points]
    assert pareto_front(*points.T).tolist() == [not beaten and n != 3 for n, beaten in enumerate(dominated)]

import json

import pytest
import triton

from powerstudy import PowerstudyError, load, simulate
from powerstudy.collection.plan import describe_case
from powerstudy.simulation import simulate_study
from powerstudy.simulation.gpus import REVISION
from powerstudy.simulation.refresh import simulate_cases
from powerstudy.studies import StudyWriter
from powerstudy.workloads.discovery import find_workloads
from tests.simulator.kernels import MB, copy, meta

WORKLOADS = """
import torch, powerstudy
from tests.simulator.kernels import chain, copy, meta

@powerstudy.workload(role="calibration", n=[32, 2**25, 2**26])
def streams(device, n):
    return copy(meta(n), meta(n))

@powerstudy.workload
def chains(device):
    return chain(528, 200)

@powerstudy.workload
def exits(device):
    raise SystemExit(0)

@powerstudy.workload
def library(device):
    x = torch.randn(8)
    return lambda: x @ x
"""
GPU = {
    "name": "Made-up GPU",
    "compute_capability": [9, 0],
    "sm_count": 132,
    "l2_bytes": 50 << 20,
    "sm_clock_hz": 2e9,
    "memory_clock_hz": 2.6e9,
}
BYTES_PER_S = 2e12


def made_up_study(folder, chains_time_s=1.0, **info):
    (folder / "mine.py").write_text(WORKLOADS)
    with StudyWriter(folder / "study") as writer:
        writer.update_info(**{"gpu": GPU, "software": {"triton": triton.__version__}, **info})
        for case in (case for each in find_workloads([folder / "mine.py"]) for case in each.cases):
            time_s = 1.3e-6 + 8 * case.axes["n"] / BYTES_PER_S if case.axes else chains_time_s
            power = {"power_w": 300.0, "time_s": time_s, "sm_clock_hz": 2e9 if case.axes else 1e9}
            writer.put(case.name, cases=[{**describe_case(case), "status": "ok"}], power=[power])
    return folder / "study"


def test_a_study_gets_fitted_constants_and_simulator_columns(cli, tmp_path):
    folder = made_up_study(tmp_path)

    done = cli("simulate", folder, "--json", "--jobs", 2)

    assert list(json.loads(done.out)["not_simulated"]) == ["exits", "library"]
    study = load(folder)
    cases = study.cases.set_index("case")
    assert set(cases.index[cases["sim_time_s"].isna()]) == {"exits", "library"}
    assert cases.loc["library", "power_w"] == 300
    assert cases.loc["chains", "sim_opcode_ffma"] == pytest.approx(528 * 4 * 200 * 16)
    # The application's absurd time bends no constant, and its throttled clock reaches no metric.
    assert study.info["simulator"]["calibration_cases"] == 3
    assert study.info["simulator"]["constants"]["fp32_cycles"] == 2
    (row,) = study.tables["simulated"].query("case == 'chains'").to_dict("records")
    assert row["time_at_measured_clock_s"] == pytest.approx(2 * row["time_s"], rel=0.1)
    assert not any("measured" in column for column in cases)
    unseen = simulate(copy(meta(256 * MB), meta(256 * MB)), folder)
    assert unseen["time_s"].sum() == pytest.approx(2048 * MB / BYTES_PER_S, rel=0.03)


def test_named_cases_are_simulated_with_the_constants_that_the_study_has(tmp_path):
    fitted = {"calibration_cases": 3, "constants": {"launch_s": 0.5}}
    folder, heard = made_up_study(tmp_path, simulator=fitted), []
    with StudyWriter(folder) as writer:
        row = load(folder).tables["cases"].query("case == 'library'").to_dict("records")[0]
        writer.put("library", cases=[{**row, "fingerprint": "other"}])

    with StudyWriter(folder) as writer:
        reasons = simulate_cases(writer, ["chains", "library"], 1, heard.append)

    assert "has changed" in reasons["library"]
    assert load(folder).tables["simulated"]["time_s"].tolist() == [pytest.approx(0.5, rel=0.01)]
    assert sum(heard) == 2


def test_the_revision_is_new_only_once_no_older_row_is_left(tmp_path):
    folder = made_up_study(tmp_path, simulator={"constants": {"launch_s": 0.5}}, simulator_revision=0)
    with StudyWriter(folder) as writer:
        writer.put("chains", simulated=[{"time_s": 1.0}])
        simulate_cases(writer, ["library"], 1, None)
        assert writer.info["simulator_revision"] == 0
        simulate_cases(writer, ["chains"], 1, None)
        assert writer.info["simulator_revision"] == REVISION


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"software": {"triton": "3.1.0"}}, "triton==3.1.0"),
        ({"gpu": {"name": "Imported"}}, "does not record its GPU's compute_capability"),
        ({"gpu": {**GPU, "compute_capability": [12, 0]}}, "no model of sm_120"),
    ],
)
def test_a_study_that_cannot_be_simulated_says_why(tmp_path, info, message):
    with pytest.raises(PowerstudyError, match=message):
        simulate_study(made_up_study(tmp_path, **info))


def test_a_study_is_not_mixed_with_workloads(cli, tmp_path):
    done = cli("simulate", made_up_study(tmp_path), "saxpy")

    assert done.status == 2
    assert "simulated alone" in done.err

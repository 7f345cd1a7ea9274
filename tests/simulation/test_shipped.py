"""The simulator against the shipped measurements. After changing it, `powerstudy simulate` each again."""

import pytest
import triton

from powerstudy import load, simulate
from powerstudy.simulation.gpus import REVISION, SIMULATOR_REVISION
from powerstudy.simulation.refresh import AT_MEASURED_CLOCK
from powerstudy.workloads.discovery import find_workloads


@pytest.fixture(scope="module", params=["h100", "h200"])
def study(request):
    return load(request.param)


def test_counts_agree_with_ncu(study):
    cases = study.cases.dropna(subset=["warp_instructions", "sim_warp_instructions"])

    assert len(cases) > 850
    for name in ("warp_instructions", "global_load_sectors", "global_store_sectors"):
        assert ((cases[f"sim_{name}"] - cases[name]).abs() <= 0.01 * cases[name]).mean() >= 0.95


def test_memory_traffic_agrees_with_ncu(study):
    cases = study.cases.dropna(subset=["l2_sectors", "sim_l2_sectors"])
    measured, simulated = (
        cases[f"{each}dram_read_bytes"] + cases[f"{each}dram_write_bytes"] for each in ("", "sim_")
    )

    assert ((simulated / measured - 1)[measured > 1e6].abs() <= 0.25).mean() >= 0.9
    for name in ("l2_sectors", "shared_wavefronts"):
        assert (cases[f"sim_{name}"] / cases[name] - 1).abs().median() <= 0.1


def test_times_of_applications_agree_with_the_measured_ones(study):
    times = study.tables["simulated"].groupby("case")[AT_MEASURED_CLOCK].sum()
    cases = study.cases.query("role == 'application'").join(times, on="case", how="inner")

    assert len(cases) > 400
    assert (cases[AT_MEASURED_CLOCK] / cases["time_s"] - 1).abs().mean() <= 0.12


@pytest.mark.parametrize("family", ["saxpy", "flash_attention", "barriers"])
def test_the_shipped_columns_are_what_the_simulator_gives_today(study, family):
    assert study.info[SIMULATOR_REVISION] == REVISION
    if triton.__version__ != study.info["software"]["triton"]:
        pytest.skip("another Triton compiles other code")
    case = find_workloads([family])[0].cases[0]
    stored = study.cases.set_index("case").loc[case.name]

    table = simulate(case.build("cpu").launch, study)

    for name in ("time_s", "warp_instructions", "l2_sectors"):
        assert table[name].sum() == pytest.approx(stored[f"sim_{name}"], rel=0.01)
